"""Version 3 of containerd's configuration, as containerd 2 reads it. This needs no machine, only that download."""

import tomllib

from support import archives, kubernetes
from support.node import DATA, Node
from support.system import run

ETC = f"{DATA}/agent/etc/containerd"


def test_containerd_2_knows_every_key_and_gets_drop_ins_merged_key_by_key(tmp_path_factory):
    node, programs = Node(tmp_path_factory.mktemp("node")), kubernetes.containerd_2()
    archives.write_rke2_archive(node.images, programs=programs)
    node.configure("node-name: server-1\nnode-ip: 10.0.0.1\nnonroot-devices: true\n")
    node.write("/etc/rancher/rke2/registries.yaml", "configs: {r.example: {auth: {username: u, password: p}}}\n")
    options = '[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc.options]\n'
    node.write(f"{ETC}/config-v3.toml.d/10-a.toml", f"{options}NoNewKeyring = true\n")
    old_style = 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nmax_concurrent_downloads = 9\n'
    node.write(f"{ETC}/config-v3.toml.d/20-old.toml", old_style)
    node.podstage("apply")

    # containerd has no --root for the files that its configuration names.
    written = (node / f"{ETC}/config.toml").read_text()
    copy = node.write("/config.toml", written.replace(f"{ETC}/config-v3.toml.d/", f"{node / ETC}/config-v3.toml.d/"))
    dump = run(programs / "containerd", "-c", copy, "config", "dump")
    assert "unknown key" not in dump.stderr.lower()
    plugins = tomllib.loads(dump.stdout)["plugins"]
    images, runtime = (plugins[f"io.containerd.cri.v1.{part}"] for part in ("images", "runtime"))
    assert tomllib.loads(written)["version"] == 3
    assert images["pinned_images"]["sandbox"] == "index.docker.io/" + archives.release_names()["mirrored-pause"]
    assert (images["registry"]["config_path"], images["max_concurrent_downloads"]) == (f"{ETC}/certs.d", 9)
    assert images["registry"]["configs"]["r.example"]["auth"]["password"] == "p"
    assert (
        runtime["device_ownership_from_security_context"]
        and plugins["io.containerd.grpc.v1.cri"]["stream_server_port"] == "10010"
    )
    assert {"NoNewKeyring": True, "SystemdCgroup": True}.items() <= runtime["containerd"]["runtimes"]["runc"][
        "options"
    ].items()
