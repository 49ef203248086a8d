"""containerd's and the kubelet's configuration. This machine's containerd says how it reads the former."""

import tomllib

import pytest
import yaml

from support import archives
from support.node import DATA
from support.system import run

ETC = f"{DATA}/agent/etc/containerd"
CRI = "io.containerd.grpc.v1.cri"


@pytest.fixture
def server(node):
    archives.write_rke2_archive(node.images)
    node.configure("node-name: server-1\nnode-ip: 10.0.0.1\n")
    return node


def as_containerd_reads_it(node):
    return tomllib.loads(run("containerd", "-c", node / f"{ETC}/config.toml", "config", "dump").stdout)


def test_the_template_and_drop_ins_are_merged_key_by_key_in_that_order(server):
    password = 'a"\\\n[x] é'
    server.write(
        "/etc/rancher/rke2/registries.yaml",
        yaml.safe_dump({"configs": {"r.example:5000": {"auth": {"username": "u", "password": password}}}}),
    )
    server.write("/usr/bin/crun", "#!/bin/sh\n").chmod(0o755)
    server.configure("default-runtime: crun\nnonroot-devices: true\n", "runtime.yaml")
    server.write(f"{ETC}/config.toml.tmpl", '{{ template "base" . }}\n[debug]\nlevel = "warn"\nformat = "json"\n')
    runc = f'[plugins."{CRI}".containerd.runtimes.runc.options]\n'
    server.write(f"{ETC}/config.toml.d/10-a.toml", f'version = 2\n[debug]\nlevel = "info"\n{runc}NoNewKeyring = true\n')
    server.write(f"{ETC}/config.toml.d/20-b.toml", '\ufeff[debug]\r\nlevel = "error"\r\n')
    server.write(f"{ETC}/config.toml.d/30-c.toml.bak", "not TOML")
    server.podstage("apply")

    config = as_containerd_reads_it(server)
    cri = config["plugins"][CRI]
    assert (config["root"], config["grpc"]["address"]) == (
        f"{DATA}/agent/containerd",
        "/run/k3s/containerd/containerd.sock",
    )
    assert (config["debug"]["level"], config["debug"]["format"]) == ("error", "json")
    assert cri["sandbox_image"] == "index.docker.io/" + archives.release_names()["mirrored-pause"]
    assert (cri["stream_server_port"], cri["device_ownership_from_security_context"]) == ("10010", True)
    assert cri["registry"]["config_path"] == f"{ETC}/certs.d"
    assert cri["registry"]["configs"]["r.example:5000"]["auth"]["password"] == password
    runtimes = cri["containerd"]["runtimes"]
    assert runtimes["runc"]["options"] == {"NoNewKeyring": True, "SystemdCgroup": True}
    assert runtimes[cri["containerd"]["default_runtime_name"]]["options"]["BinaryName"] == "/usr/bin/crun"
    assert (server / f"{ETC}/config.toml").stat().st_mode & 0o777 == 0o600


def test_a_template_that_extends_the_base_sees_the_nodes_values(server):
    boxed = f'plugins."{CRI}".containerd.runtimes.boxed'
    server.write(
        f"{ETC}/config.toml.tmpl",
        f'{{{{ template "base" . }}}}\n[{boxed}]\nruntime_type = "io.containerd.runc.v2"\n'
        f"[{boxed}.options]\nSystemdCgroup = {{{{ .SystemdCgroup }}}}\n",
    )
    server.podstage("apply")
    runtimes = as_containerd_reads_it(server)["plugins"][CRI]["containerd"]["runtimes"]
    assert runtimes["boxed"]["options"] == runtimes["runc"]["options"] == {"SystemdCgroup": True}


OWN_TEMPLATE = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
{{- with .NodeConfig.AgentConfig }}
  sandbox_image = "{{ .PauseImage }}"
  stream_server_address = "{{ .NodeIP }}"
{{- end }}
{{- if not .NodeConfig.NoFlannel }}
  [plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/flannel"
{{- end }}
{{ range $name, $runtime := .ExtraRuntimes }}
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes."{{ $name }}"]
  runtime_type = "{{ $runtime.RuntimeType }}"
  options = { BinaryName = "{{ $runtime.BinaryName }}", SystemdCgroup = {{ $.SystemdCgroup }} }
{{ end }}
{{ range $host, $mirror := .PrivateRegistryConfig.Mirrors }}
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."{{ $host }}"]
  endpoint = [{{ range $i, $url := $mirror.Endpoints }}{{ if $i }}, {{ end }}{{ printf "%q" $url }}{{ end }}]
{{ end }}
{{ range $host, $access := .PrivateRegistryConfig.Configs }}
  {{ with $access.Auth }}
  [plugins."io.containerd.grpc.v1.cri".registry.configs."{{ $host }}".auth]
  password = {{ printf "%q" .Password }}
  {{ end }}
  {{ if $access.TLS }}
  [plugins."io.containerd.grpc.v1.cri".registry.configs."{{ $host }}".tls]
  insecure_skip_verify = {{ $access.TLS.InsecureSkipVerify }}
  {{ end }}
{{ end }}
"""


def test_a_template_without_the_base_is_the_whole_file(server):
    password = 'a"\\\n[x] é'
    endpoints = ["https://m.example", "http://n.example:5000/v2/hub"]
    configs = {"m.example": {"auth": {"username": "u", "password": password}}}
    registries = {"mirrors": {"docker.io": {"endpoint": endpoints}}, "configs": configs}
    server.write("/etc/rancher/rke2/registries.yaml", yaml.safe_dump(registries))
    server.write("/usr/bin/nvidia-container-runtime", "#!/bin/sh\n").chmod(0o755)
    server.write(f"{ETC}/config.toml.tmpl", OWN_TEMPLATE)
    server.podstage("apply")
    assert tomllib.loads((server / f"{ETC}/config.toml").read_text())["plugins"] == {
        CRI: {
            "sandbox_image": "index.docker.io/" + archives.release_names()["mirrored-pause"],
            "stream_server_address": "10.0.0.1",
            "containerd": {
                "runtimes": {
                    "nvidia": {
                        "runtime_type": "io.containerd.runc.v2",
                        "options": {"BinaryName": "/usr/bin/nvidia-container-runtime", "SystemdCgroup": True},
                    }
                }
            },
            "registry": {
                "mirrors": {"docker.io": {"endpoint": endpoints}},
                "configs": {"m.example": {"auth": {"password": password}}},
            },
        }
    }
    assert "nvidia" in as_containerd_reads_it(server)["plugins"][CRI]["containerd"]["runtimes"]


def test_a_template_or_drop_in_that_cannot_be_honoured_is_refused_with_the_way_out(server):
    server.podstage("apply")
    for name, text, words in (
        ("config.toml.tmpl", '{{ template "base" . }}\nroot = "{{ .Values.root }}"\n', "config.toml.tmpl:2"),
        ("config.toml.d/bad.toml", "\n\n[debug\n", "bad.toml:3"),
    ):
        file = server.write(f"{ETC}/{name}", text)
        before = server.snapshot()
        assert words in server.podstage("apply", status=1).stderr
        assert server.snapshot() == before
        file.unlink()


def test_the_kubelet_gets_its_configuration_and_the_operators(server):
    server.write(
        "/etc/kubelet.yaml", "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 7\n"
    )
    server.write("/etc/resolv.conf", "nameserver 10.0.0.53\n")
    server.configure(
        "node-taint: ['on=no:NoSchedule']\nservice-cidr: 10.9.0.0/16\nkubelet-arg: config=/etc/kubelet.yaml\n", "k.yaml"
    )
    server.podstage("apply")
    folder = server.data / "agent/etc/kubelet.conf.d"
    defaults, own = (yaml.safe_load(path.read_text()) for path in sorted(folder.iterdir()))
    endpoint = "unix:///run/k3s/containerd/containerd.sock"
    wanted = {
        "cgroupDriver": "systemd",
        "clusterDNS": ["10.9.0.10"],
        "containerRuntimeEndpoint": endpoint,
        "registerWithTaints": [{"key": "on", "value": "no", "effect": "NoSchedule"}],
        "resolvConf": "/etc/resolv.conf",
        "staticPodPath": f"{DATA}/agent/pod-manifests",
    }
    assert {key: defaults[key] for key in wanted} == wanted and own["maxPods"] == 7
    assert (defaults["authentication"]["anonymous"], defaults["authorization"]["mode"]) == (
        {"enabled": False},
        "Webhook",
    )
    assert yaml.safe_load((server.data / "agent/etc/crictl.yaml").read_text()) == {"runtime-endpoint": endpoint}


def test_what_rke2s_unit_and_its_drop_ins_set_reaches_the_pods_and_the_daemons(server):
    units = "/etc/systemd/system/rke2-server.service.d"
    server.write(f"{units}/10-proxy.conf", '[Service]\r\nEnvironment="HTTPS_PROXY=http://me%%40site@proxy:3128" \\\n  AWS_REGION=old\n')
    server.write(f"{units}/20-more.conf", "[Service]\n# Environment=AWS_PROFILE=no\nEnvironmentFile=-/etc/site.env\n")
    server.write("/etc/site.env", "AWS_REGION=eu-west-1\nSSL_CERT_DIR=/etc/site\nRKE2_TOKEN=secret\n")
    server.podstage("apply")
    assert "http://me%40site@proxy:3128" in (server.manifests / "kube-apiserver.yaml").read_text()
    stored = "".join(path.read_text() for path in (server.data / "podstage").rglob("*.json"))
    assert stored.count("eu-west-1") == stored.count("SSL_CERT_DIR") == 2
    assert "AWS_PROFILE" not in stored and "RKE2_TOKEN" not in stored
