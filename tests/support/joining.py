"""A cluster's life as its workers see it. tests/node runs it with podstage, and tests/rke2 with RKE2 on either side."""

import json
import urllib.request
from contextlib import suppress

from support import openssl
from support.cluster import KUBECONFIG
from support.node import DATA
from support.system import eventually


def close_kubelet_port(worker):
    worker.run("iptables", "--insert", "INPUT", "--in-interface", "eth0", "--protocol", "tcp", "--dport", "10250", "--jump", "REJECT")


def assert_reachable(server, pod):
    """By `kubectl logs`, `exec` and `port-forward`."""

    def fetch():
        with suppress(OSError), server.network():
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open("http://127.0.0.1:8080", timeout=10).read()

    eventually(lambda: pod in server.kubectl("logs", "--namespace=kube-system", pod, status=None).stdout, "the pod's log")
    assert server.kubectl("exec", "--namespace=kube-system", pod, "--", "cat", "/tmp/index.html").stdout == f"{pod}\n"
    forward = (f"{DATA}/bin/kubectl", f"--kubeconfig={KUBECONFIG}", "port-forward", "--namespace=kube-system", pod, "8080:80")
    server.run("systemd-run", "--collect", "--unit=forward", *forward)
    assert eventually(fetch, "the forwarded port") == f"{pod}\n".encode()
    server.run("systemctl", "stop", "forward")


def point_at(server, worker, token):
    worker.configure(f"server: https://{server.address}:9345\ntoken: {token}\n", "10-server.yaml")


def log_of(machine):
    return machine.run("journalctl", "--boot", f"--unit={machine.program}-{machine.role}").stdout


def join_with_a_full_and_a_short_token(server, first, second):
    token = server.read(f"{DATA}/server/agent-token").strip()
    for worker, text in ((first, token), (second, token.rpartition(":")[2])):
        close_kubelet_port(worker)
        point_at(server, worker, text)
        worker.launch()
    for worker in (first, second):
        worker.wait_active()
        server.run_pod(f"on-{worker.name}", node=worker.name)
        assert_reachable(server, f"on-{worker.name}")


def renew(server, worker):
    """The machines share one clock, so the certificate is made older instead. RKE2 renews only when it starts."""
    stem, containers = worker.disk.data / "agent/client-kubelet", worker.containers()
    certificate, key = openssl.files(stem)
    old_key, subject = key.read_text(), openssl.describe(certificate)["subject"]
    openssl.sign(stem, server.disk.data / "server/tls/client-ca", subject, lifetime=30 * openssl.DAY)
    if worker.program == "rke2":
        worker.run("systemctl", "restart", "rke2-agent")
    else:
        installed = worker.disk.data / "podstage/credentials.json"
        credentials = json.loads(installed.read_text())
        credentials["files"][certificate.name] = certificate.read_text()
        installed.write_text(json.dumps(credentials))
    eventually(lambda: openssl.describe(certificate)["days"] == 365, "a new certificate")
    assert key.read_text() == old_key and openssl.is_pair(stem)
    assert_reachable(server, f"on-{worker.name}")
    assert worker.containers()["on"] == containers["on"]  # The node's name is cut off.


def reuse_a_name_with_a_bootstrap_token(server, gone, successor):
    name, secret = gone.name, f"{gone.name}.node-password.rke2"
    gone.power_off()
    held = server.get("secret", secret)["data"]
    point_at(server, successor, server.run(server.program, "token", "create").stdout.strip())
    successor.configure(f"node-name: {name}\n", "20-name.yaml")
    successor.launch()
    eventually(lambda: "node password" in log_of(successor).lower(), "the name to be refused")
    assert server.get("secret", secret)["data"] == held
    if successor.program == "podstage":
        assert f"kubectl delete node {name}" in log_of(successor) and secret in log_of(successor)
        assert log_of(successor).count("(node password)") == 1

    server.kubectl("delete", "node", name)
    successor.wait_active()
    assert server.wait_ready(name)["status"]["addresses"][0]["address"] == successor.address
    assert server.get("secret", secret)["data"] != held


def reboot_with_the_server_down(server, worker):
    server.power_off()
    worker.reboot()
    close_kubelet_port(worker)
    if worker.program == "podstage":  # RKE2 waits for a server.
        eventually(lambda: worker.succeeds("systemctl", "is-active", "podstage-kubelet", "podstage-link"), "the kubelet")
        eventually(lambda: "cannot join through" in log_of(worker), "the reason")
    server.boot().connect(worker)
    worker.wait_active()
    server.run_pod("after-reboot", node=worker.name)
    assert_reachable(server, "after-reboot")


def live_through_it_all(server, new_worker):
    """`server` is up. `new_worker` gives a machine of that name on its network."""
    first, second = new_worker("first"), new_worker("second")
    join_with_a_full_and_a_short_token(server, first, second)
    renew(server, first)
    successor = new_worker("successor")
    reuse_a_name_with_a_bootstrap_token(server, second, successor)
    successor.power_off()
    reboot_with_the_server_down(server, first)
