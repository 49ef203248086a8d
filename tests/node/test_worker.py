"""A worker with a credentials file."""

import yaml

from support.joining import assert_reachable, close_kubelet_port
from support.node import DATA
from support.system import eventually

NAME = "worker-2"
ODD_TEXT = """two  words "$HOME" ${PATH} `id` %n 'a' \\n \\"""


def issue(server, worker):
    done = server.podstage(
        "credentials", "issue", NAME, "--node-ip", worker.address, "--server=https://server-1:9345", "--out=-"
    )
    assert not done.stderr
    return done.stdout


def test_a_worker_waits_for_credentials_runs_a_pod_is_renewed_and_moves_to_a_token(server, new_node):
    worker = new_node(NAME, peer=server)
    worker.sh(f"echo {server.address} server-1 >>/etc/hosts")
    worker.configure(yaml.safe_dump({"server": "https://server-1:9345", "kubelet-arg": [f"provider-id={ODD_TEXT}"]}))
    worker.launch()

    def images():
        ctr = (
            f"{DATA}/bin/ctr",
            "--address=/run/k3s/containerd/containerd.sock",
            "--namespace=k8s.io",
            "--connect-timeout=1s",
        )
        return worker.run(*ctr, "images", "list", "--quiet", status=None).stdout

    def status_text():
        return worker.run("systemctl", "show", "--value", "--property=StatusText", worker.unit).stdout

    eventually(lambda: "busybox" in images() and "no credentials" in status_text(), "the worker to stage and wait")
    assert (
        f"credentials issue {NAME} --node-ip {worker.address}"
        in worker.run("journalctl", "--identifier=podstage").stdout
    )
    assert (
        worker.run("systemctl", "is-active", worker.unit, "podstage-kubelet", status=3).stdout
        == "activating\ninactive\n"
    )

    service = worker.main_pid(worker.unit)
    worker.podstage("credentials", "install", "-", input=issue(server, worker))
    worker.wait_active()
    assert server.wait_ready(NAME)["spec"]["providerID"] == ODD_TEXT
    server.run_pod("on-worker", node=NAME)
    assert server.kubectl("logs", "--namespace=kube-system", "on-worker").stdout == "on-worker\n"
    assert server.get("node", NAME)["metadata"]["annotations"]["rke2.io/internal-ip"] == worker.address

    before, kubelet, containerd = (
        worker.containers(),
        worker.main_pid("podstage-kubelet"),
        worker.main_pid("podstage-containerd"),
    )
    worker.podstage("credentials", "install", "-", input=issue(server, worker))
    eventually(lambda: worker.containers().get("kube-proxy") not in (None, before["kube-proxy"]), "a new kube-proxy")
    assert worker.containers() | {"kube-proxy": ""} == before | {"kube-proxy": ""}
    assert worker.main_pid("podstage-kubelet") != kubelet
    assert (worker.main_pid(worker.unit), worker.main_pid("podstage-containerd")) == (service, containerd)
    served = server.run(
        "python3", "-c", f"import ssl; print(ssl.get_server_certificate(('{worker.address}', 10250)), end='')"
    )
    assert worker.read(f"{DATA}/agent/serving-kubelet.crt").startswith(served.stdout)
    in_pod = server.kubectl("exec", "--namespace=kube-system", "on-worker", "--", "cat", "/tmp/index.html")
    assert in_pod.stdout == "on-worker\n"

    assert NAME in server.report("status")["nodes_without_tunnel"]
    worker.configure(f"token: {server.read(f'{DATA}/server/agent-token')}", "10-token.yaml")
    close_kubelet_port(worker)
    worker.podstage("reload")
    assert_reachable(server, "on-worker")
    assert worker.containers()["on-worker"] == before["on-worker"]

    server.kubectl("delete", "--namespace=kube-system", "pod/on-worker", f"node/{NAME}", "--wait=false")
