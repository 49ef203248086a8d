"""A second machine joins the shared server, through the worker's cloud-init example."""

import base64

import yaml

from support.node import CONFIG, DATA
from support.system import SOURCE, eventually

NAME = "worker-1"
ODD_TEXT = """two  words "$HOME" ${PATH} `id` %n 'a' \\n \\"""
CREDENTIALS = f"/run/{NAME}.credentials"


def issue(server, worker):
    done = server.podstage(
        "credentials", "issue", NAME, "--node-ip", worker.address, "--server=https://server-1:9345", "--out=-"
    )
    assert not done.stderr
    return done.stdout


def boot_without_installing(worker, credentials):
    """Returns the example's commands that were held back."""
    example = (SOURCE / "config/cloud-init/worker.yaml").read_text().replace("server-1.example.org", "server-1")
    user_data = yaml.safe_load(
        example.replace("PASTE_THE_BASE64_TEXT_HERE", base64.b64encode(credentials.encode()).decode())
    )
    held_back = [command for command in user_data["runcmd"] if CREDENTIALS in command]
    user_data["runcmd"] = [command for command in user_data["runcmd"] if command not in held_back]
    worker.boot_with("#cloud-config\n" + yaml.safe_dump(user_data))
    return held_back


def test_a_worker_waits_for_credentials_joins_runs_a_pod_and_is_renewed_while_it_runs(server, new_node):
    worker = new_node(NAME, peer=server, install=False)
    worker.seed("/etc/hosts", f"127.0.0.1 localhost\n{server.address} server-1\n")
    worker.seed(f"{CONFIG}.d/60-odd.yaml", yaml.safe_dump({"kubelet-arg+": [f"provider-id={ODD_TEXT}"]}))
    held_back = boot_without_installing(worker, issue(server, worker))
    worker.connect(server)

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
    worker.sh("\n".join(held_back))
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

    server.kubectl("delete", "--namespace=kube-system", "pod/on-worker", f"node/{NAME}", "--wait=false")
