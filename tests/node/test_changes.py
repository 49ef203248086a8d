"""Changes to a running server: applied on reload, and undone when they break it."""

from contextlib import contextmanager

import pytest

from support.doctor import PATIENT, complaints
from support.node import CONFIG, DATA
from support.shared import Stage
from support.system import eventually

DROP_IN = f"{CONFIG}.d/60-change.yaml"
CONFIG_PENDING = "62092e719d494dc7905fdd5135aa9c28"
ROLLED_BACK = "f323b8310a034184a0713059414b3122"


@contextmanager
def broken_by(server, text):
    server.write(DROP_IN, text)
    try:
        yield
    finally:
        server.run("rm", DROP_IN)
    server.run("systemctl", "reload", server.unit)
    server.podstage("plan", "--exit-code")


def replaced(before, after):
    return {pod for pod in before if before[pod] != after.get(pod)}


def assert_blames_the_drop_in(server, line, last_words):
    entry = server.journal(f"MESSAGE_ID={ROLLED_BACK}")[-1]
    assert (entry["PRIORITY"], entry["CONFIG_FILE"], entry["CONFIG_LINE"]) == ("3", DROP_IN, str(line))
    assert last_words in entry["MESSAGE"]
    said = complaints(server.report("doctor", *PATIENT, status=None))["config"]
    assert f"{DROP_IN}:{line}: the last change was not applied" in said and last_words in said


def test_a_scheduler_argument_waits_for_a_reload_and_restarts_only_the_scheduler(server):
    before, kubelet = server.containers(), server.main_pid("podstage-kubelet")
    noticed = len(server.journal(f"MESSAGE_ID={CONFIG_PENDING}"))
    server.configure("kube-scheduler-arg+: [kube-api-qps=77]\n", "55-scheduler.yaml")
    eventually(lambda: len(server.journal(f"MESSAGE_ID={CONFIG_PENDING}")) > noticed, "the change to be pending")
    assert "kube-api-qps" not in server.read(f"{DATA}/agent/pod-manifests/kube-scheduler.yaml")

    server.run("systemctl", "reload", server.unit)

    assert server.succeeds("pgrep", "--full", "^kube-scheduler .*--kube-api-qps=77")
    assert replaced(before, server.containers()) == {"kube-scheduler"}
    assert server.main_pid("podstage-kubelet") == kubelet


def test_an_invalid_configuration_fails_the_reload_and_changes_nothing(server):
    before = server.containers()
    with broken_by(server, "kubelet-arg: [unclosed\n"):
        assert not server.succeeds("systemctl", "reload", server.unit)
        assert server.succeeds("systemctl", "is-active", server.unit)
    assert server.containers() == before


def test_a_bad_kubelet_argument_is_rolled_back(server):
    before = server.containers()
    with broken_by(server, "kubelet-arg+:\n  - max-pods=many\n"):
        assert not server.succeeds("systemctl", "reload", server.unit)
        assert_blames_the_drop_in(server, line=2, last_words="failed to parse kubelet flag")
        assert "--max-pods=150" in server.read(f"/proc/{server.main_pid('podstage-kubelet')}/cmdline")
    assert server.containers() == before


@pytest.mark.stage(Stage.SHAKEN)
def test_a_bad_etcd_argument_is_rolled_back_and_the_api_answers_again(server):
    with broken_by(server, "etcd-arg+: [heartbeat-interval=often]\n"):
        assert not server.succeeds("systemctl", "reload", server.unit)
        assert server.kubectl("get", "--raw=/readyz").stdout == "ok"
        assert_blames_the_drop_in(server, line=1, last_words="heartbeat-interval")
    server.wait_healthy()


@pytest.mark.stage(Stage.SHAKEN)
def test_a_bad_api_server_argument_is_rolled_back_and_the_api_answers_again(server):
    before = server.containers()
    with broken_by(server, "# The unit is missing.\nkube-apiserver-arg+:\n  - event-ttl=60\n"):
        assert not server.succeeds("systemctl", "reload", server.unit)
        assert server.kubectl("get", "--raw=/readyz").stdout == "ok"
        assert_blames_the_drop_in(server, line=3, last_words="missing unit in duration")
    assert "etcd" not in replaced(before, server.containers())
    server.wait_healthy()


@pytest.mark.deep
def test_the_cluster_sees_a_label_only_once_its_change_is_committed(server):
    def labels():
        return server.get("node", server.name)["metadata"]["labels"]

    with broken_by(server, "node-label+: [example.org/tried=yes]\nkube-scheduler-arg+: [kube-api-qps=many]\n"):
        assert not server.succeeds("systemctl", "reload", server.unit)
        assert "example.org/tried" not in labels()
        server.write(DROP_IN, "node-label+: [example.org/kept=yes]\n")
        server.run("systemctl", "reload", server.unit)
        eventually(lambda: "example.org/kept" in labels(), "the label")
    assert "example.org/tried" not in labels()


@pytest.mark.deep
def test_a_kubelet_file_may_move_the_health_port(server):
    drop_in = f"{DATA}/agent/etc/kubelet.conf.d/50-port.conf"
    header = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
    server.write(drop_in, f"{header}healthzPort: 10247\n")
    try:
        server.run("systemctl", "reload", server.unit)
        server.write(drop_in, f"{header}healthzPort: high\n")
        assert not server.succeeds("systemctl", "reload", server.unit)
        assert ":10247" in server.run("ss", "--listening", "--tcp", "--numeric").stdout
        assert "high" in server.read(drop_in)
    finally:
        server.run("rm", drop_in)
    server.run("systemctl", "reload", server.unit)
    server.podstage("plan", "--exit-code")


def test_a_runtime_that_an_operator_installs_is_added_when_containerd_gets_sighup(server):
    """On containerd 2. Under cgroup v1, a restart of containerd 1 may take a pod for leaked: see docs/changes.md."""
    program = "/usr/local/nvidia/toolkit/nvidia-container-runtime"
    before = server.containers()
    with broken_by(server, "kube-proxy-arg+: [v=4]\n"):
        server.write(program, "#!/bin/sh\n", mode="755")
        server.run("kill", "-HUP", server.main_pid("podstage-containerd"))
        eventually(lambda: "new container runtime: nvidia" in server.podstage("history").stdout, "a generation")
        assert program in server.read(f"{DATA}/agent/etc/containerd/config.toml")
        assert server.containers() == before
        server.run("rm", program)


@pytest.mark.deep
@pytest.mark.stage(Stage.SHAKEN)
def test_the_api_server_comes_back_on_the_last_good_content_of_its_files(server):
    policy, authority = "/etc/rancher/rke2/audit.yaml", "/etc/rancher/rke2/oidc.crt"
    good = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]\n"
    server.write(policy, good)
    server.run("cp", f"{DATA}/server/tls/server-ca.crt", authority)
    oidc = f"[oidc-issuer-url=https://127.0.0.1:1, oidc-client-id=a, oidc-ca-file={authority}]"
    with broken_by(server, f"audit-policy-file: {policy}\nkube-apiserver-arg+: {oidc}\n"):
        server.run("systemctl", "reload", server.unit)

        server.write(policy, good.replace("Metadata", "Metadta"))
        assert not server.succeeds("systemctl", "reload", server.unit)
        assert server.kubectl("get", "--raw=/readyz").stdout == "ok"
        assert "Metadta" in server.read(policy) and policy in server.journal(f"MESSAGE_ID={ROLLED_BACK}")[-1]["MESSAGE"]

        server.write(policy, good)
        server.run("mv", authority, "/root/oidc.crt")
        server.run("systemctl", "restart", server.unit)
        assert server.kubectl("get", "--raw=/readyz").stdout == "ok"
        server.run("mv", "/root/oidc.crt", authority)
    server.wait_healthy()
