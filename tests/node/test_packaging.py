"""The Debian package, the tarball and the cloud-init examples."""

import base64
import re

from support import archives, kubernetes
from support.cluster import package
from support.machine import Machine
from support.node import DATA
from support.system import SOURCE, eventually, run

UNITS = sorted(path.name for path in (SOURCE / "systemd").glob("*.service"))


def user_data(name):
    return (SOURCE / "config/cloud-init" / f"{name}.yaml").read_text()


def unit_states(machine):
    return set(machine.run("systemctl", "is-active", *UNITS, status=None).stdout.split())


def test_the_debian_package_is_lintian_clean():
    run("lintian", "--fail-on=error,warning", package())


def test_the_two_roles_have_the_same_unit():
    def unit(role):
        text = (SOURCE / f"systemd/podstage-{role}.service").read_text()
        return re.sub(r"^(Description|Conflicts)=.*", "", text, flags=re.M).replace(role, "ROLE")

    assert unit("server") == unit("agent")


def test_installing_starts_and_enables_nothing_and_brings_the_manuals(new_node):
    node = new_node("installed")
    assert unit_states(node) == {"inactive"}
    assert set(node.run("systemctl", "is-enabled", *UNITS, status=None).stdout.split()) == {"disabled", "static"}
    assert node.run("systemd-analyze", "verify", "--man=no", *UNITS).stderr == ""
    assert "rollback" in node.run("zcat", "/usr/share/man/man1/podstage.1.gz").stdout
    assert "podstage" in node.run("bash", "-c", ". /usr/share/bash-completion/completions/podstage; complete -p").stdout
    assert node.exists("/usr/share/zsh/vendor-completions/_podstage")
    assert node.exists("/usr/share/podstage/config.schema.json")


def test_a_package_upgrade_restarts_podstage_but_no_pod_and_applies_no_pending_change(server):
    before = server.containers(), server.main_pid("podstage-containerd"), server.main_pid("podstage-kubelet")
    old = server.main_pid(server.unit)
    pending = "/etc/rancher/rke2/config.yaml.d/60-pending.yaml"
    server.write(pending, "kube-proxy-arg+: [v=3]\n")
    try:
        server.sh("dpkg --install /opt/podstage/podstage_*.deb")
        eventually(lambda: server.main_pid(server.unit) not in (old, "0"), "the new podstage")
        server.wait_active()
        server.podstage("plan", "--exit-code", status=3)
    finally:
        server.run("rm", pending)
    assert (server.containers(), server.main_pid("podstage-containerd"), server.main_pid("podstage-kubelet")) == before


def test_the_tarball_installs_and_works_in_a_root_with_no_library_at_all(tmp_path):
    busybox = archives.program("busybox")
    for folder in ("bin", "etc/rancher/rke2", "unpacked"):
        (tmp_path / folder).mkdir(parents=True)
    run("cp", busybox, tmp_path / "bin")
    run("chroot", tmp_path, "/bin/busybox", "--install", "/bin")
    run("tar", "--extract", "--strip-components=1", "--file", package("tarball"), "-C", tmp_path / "unpacked")
    (tmp_path / "etc/rancher/rke2/config.yaml").write_text("node-name: bare\nnode-ip: 10.99.0.1\n", encoding="utf-16")

    run("chroot", tmp_path, "/unpacked/install.sh")
    run("chroot", tmp_path, "/usr/local/bin/podstage", "render", "--out", "/rendered")
    assert "--hostname-override=bare" in (tmp_path / "rendered/pod-manifests/kube-proxy.yaml").read_text()

    run("chroot", tmp_path, "/unpacked/install.sh", "--uninstall")
    assert not [path for path in (tmp_path / "usr/local").rglob("*") if path.is_file()]


def test_the_tarballs_units_preload_images():
    with Machine("tarball") as machine:
        machine.boot().copy(package("tarball"), "/opt/podstage.tar.gz")
        archives.write_rke2_archive(machine.on_disk(f"{DATA}/agent/images"), real=True)
        machine.sh("cd /opt && tar -xf podstage.tar.gz && podstage-*/install.sh")
        assert unit_states(machine) == {"inactive"}
        machine.run("systemctl", "start", "podstage-preload")
        assert "containerd" in machine.sh(f"{DATA}/data/*/bin/containerd --version").stdout


def test_the_user_data_examples_fit_cloud_inits_schema():
    with Machine("schema") as machine:
        machine.boot()
        for name in ("server", "worker", "beside-rke2"):
            machine.copy(SOURCE / f"config/cloud-init/{name}.yaml", f"/tmp/{name}")
            machine.run("cloud-init", "schema", "--config-file", f"/tmp/{name}")


def test_cloud_init_joins_a_worker(server, new_node):
    worker = new_node("worker-1", peer=server, install=False)
    server.podstage("credentials", "issue", worker.name, "--node-ip", worker.address, "--out", "/tmp/worker-1")
    credentials = base64.b64encode(server.read("/tmp/worker-1").encode()).decode()
    text = user_data("worker").replace("PASTE_THE_BASE64_TEXT_HERE", credentials)
    worker.boot_with(text.replace("server-1.example.org", server.address)).connect(server)
    try:
        worker.wait_active()
        assert server.wait_ready(worker.name)["status"]["capacity"]["pods"] == "150"
    finally:
        server.kubectl("delete", "node", worker.name, "--ignore-not-found")


def test_cloud_init_preloads_before_a_stand_in_for_rke2_starts(new_node):
    """The stand-in does the one thing that matters here: it runs containerd from the folder that RKE2 would."""
    node = new_node("beside", install=False)
    release = kubernetes.RELEASES["1.34"].replace("+", "-")
    containerd = f"{DATA}/data/{release}-*/bin/containerd"
    places = f"--root {DATA}/agent/containerd --state /run/k3s/containerd --address /run/k3s/containerd/containerd.sock"
    unit = f"[Service]\nType=notify\nExecStart=sh -c 'exec {containerd} {places}'\n[Install]\nWantedBy=multi-user.target\n"
    node.seed("/etc/systemd/system/rke2-server.service", unit)
    node.boot_with(user_data("beside-rke2"))

    for started in ("rke2-server", "podstage-preload-watch"):
        eventually(lambda: node.succeeds("systemctl", "is-active", started), started)
    assert node.run("systemctl", "is-active", "podstage-preload").stdout == "active\n"
    check = node.sh(f"{DATA}/data/*/bin/ctr -a /run/k3s/containerd/containerd.sock -n k8s.io images check --quiet").stdout
    assert all(name in check for name in ("hardened-etcd", "hardened-kubernetes", "mirrored-pause"))
    assert not node.exists(f"{DATA}/bin") and not node.exists(f"{DATA}/agent/pod-manifests")
