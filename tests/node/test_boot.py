"""A fresh machine becomes a Kubernetes node through cloud-init, the package and a tarball."""

import base64
import hashlib
import json
import re
import subprocess

import pytest

from support import kubernetes
from support.cluster import SERVER_PODS
from support.node import DATA
from support.shared import Stage
from support.system import eventually

NODE_READY = "8c22821bba964d7196db7a5525406ffb"
POD_HEALTHY = "4f79eea821a244afb802837f5cf43b8e"


def test_cloud_init_finishes_and_its_drop_in_names_the_node_and_adds_to_the_kubelet_arguments(server):
    assert "status: done" in server.run("cloud-init", "status", "--wait").stdout
    assert server.run("hostname").stdout == "unnamed\n"
    status = server.wait_ready("server-1")["status"]
    assert status["capacity"]["pods"] == "150"
    assert status["allocatable"]["cpu"] == f"{int(status['capacity']['cpu']) * 1000 - 100}m"
    assert status["nodeInfo"]["kubeletVersion"].startswith("v1.34.")
    assert status["nodeInfo"]["containerRuntimeVersion"].startswith("containerd://2.")


@pytest.mark.stage(Stage.FRESH)
def test_all_five_static_pods_are_healthy_and_none_has_restarted(server):
    assert set(SERVER_PODS) <= server.containers().keys()
    assert server.kubectl("get", "--raw=/readyz").stdout == "ok"
    for url in (
        "http://127.0.0.1:2381/health",
        "http://127.0.0.1:10256/livez",
        "https://127.0.0.1:10257/healthz",
        "https://127.0.0.1:10259/livez",
    ):
        fetch = "import ssl, sys, urllib.request as u; u.urlopen(sys.argv[1], context=ssl._create_unverified_context())"
        server.run("python3", "-c", fetch, url)
    assert server.sh("ls /var/log/pods/kube-system_*-server-1_*/*/").stdout.count(".log") == len(SERVER_PODS)


def test_a_pod_runs_and_logs_exec_and_a_service_work(server):
    server.run_pod("hello")
    assert server.kubectl("logs", "--namespace=kube-system", "hello").stdout == "hello\n"
    in_pod = ("exec", "--namespace=kube-system", "hello", "--")
    assert server.kubectl(*in_pod, "cat", "/tmp/index.html").stdout == "hello\n"

    server.kubectl("expose", "--namespace=kube-system", "pod/hello", "--port=8080", "--target-port=80")
    address = server.get("service", "hello")["spec"]["clusterIP"]
    eventually(lambda: address in server.run("iptables-save", "--table=nat").stdout, "kube-proxy's rules")
    server.run_pod("client")
    fetch = ("exec", "--namespace=kube-system", "client", "--", "wget", "-qO-", f"http://{address}:8080")
    assert server.kubectl(*fetch).stdout == "hello\n"


def test_a_normal_boot_is_a_short_journal_without_warnings(server):
    entries = server.journal("--identifier=podstage")
    entries = entries[: [entry.get("MESSAGE_ID") for entry in entries].index(NODE_READY) + 1]
    story = "\n".join(entry["MESSAGE"] for entry in entries)
    assert len(set(story.splitlines())) == len(entries) <= 20, story
    assert all(entry["_TRANSPORT"] == "journal" and int(entry["PRIORITY"]) >= 5 for entry in entries), story
    assert re.search(r"\d m?s\b", entries[-1]["MESSAGE"]), story


def test_the_journal_can_be_filtered_by_field_and_the_catalog_explains_its_entries(server):
    assert server.journal(f"MESSAGE_ID={POD_HEALTHY}", "COMPONENT=etcd")
    assert server.journal("GENERATION=1")
    used = {entry["MESSAGE_ID"] for entry in server.journal("--identifier=podstage") if "MESSAGE_ID" in entry}
    explained = {line.split()[0] for line in server.run("journalctl", "--list-catalog").stdout.splitlines()}
    assert used <= explained


def test_no_token_or_key_is_in_the_journal(server):
    journal = json.dumps(server.journal())
    password = server.read(f"{DATA}/server/token").strip().rpartition(":")[2]
    encryption = json.loads(server.read(f"{DATA}/server/cred/encryption-config.json"))
    key = encryption["resources"][0]["providers"][0]["aescbc"]["keys"][0]["secret"]
    assert not [secret for secret in (password, key, "PRIVATE KEY") if secret in journal]


def test_systemctl_and_podstage_both_tell_the_status(server):
    assert server.run("systemctl", "show", "--value", "--property=StatusText", server.unit).stdout.strip()
    status = server.podstage("status").stdout
    assert all(word in status for word in ("v1.34.3+rke2r1", *SERVER_PODS)), status


def test_a_shell_computes_the_same_node_as_the_service(server):
    server.podstage("plan", "--exit-code")


def test_restarting_or_killing_podstage_restarts_nothing(server):
    before = server.containers(), server.main_pid("podstage-containerd"), server.main_pid("podstage-kubelet")
    server.run("systemctl", "restart", server.unit)
    killed = server.main_pid(server.unit)
    server.run("kill", "-KILL", killed)
    eventually(lambda: server.main_pid(server.unit) not in (killed, "0"), "systemd to restart podstage")
    server.wait_active()
    assert (server.containers(), server.main_pid("podstage-containerd"), server.main_pid("podstage-kubelet")) == before


def test_etcd_has_the_bootstrap_data_that_rke2_needs_and_the_node_its_annotations(server):
    server.copy(kubernetes.daemons() / "etcdctl", "/opt/etcdctl")
    tls = f"{DATA}/server/tls/etcd"
    get = f"chmod +x /opt/etcdctl; /opt/etcdctl --cacert={tls}/server-ca.crt --cert={tls}/client.crt --key={tls}/client.key get"
    password = server.read(f"{DATA}/server/token").strip().rpartition(":")[2]
    key = "/bootstrap/" + hashlib.sha256(password.encode()).hexdigest()[:12]
    salt, sealed = eventually(lambda: server.sh(f"{get} --print-value-only {key}").stdout.strip(), key).split(":")
    # GCM's ciphertext is that of a counter which starts at 2.
    secret, sealed = hashlib.pbkdf2_hmac("sha1", password.encode(), salt.encode(), 4096, 32), base64.b64decode(sealed)
    decrypt = ["openssl", "aes-256-ctr", "-d", "-K", secret.hex(), "-iv", sealed[:12].hex() + "00000002"]
    files = json.loads(subprocess.run(decrypt, input=sealed[12:-16], capture_output=True, check=True).stdout)
    assert len(files) == 15
    assert base64.b64decode(files["ServerCAKey"]["Content"]).decode() == server.read(f"{DATA}/server/tls/server-ca.key")
    eventually(lambda: f'["{server.address}:6443"]' in server.sh(f"{get} rke2/apiaddresses").stdout, "the API's addresses")

    notes = server.wait_ready("server-1")["metadata"]["annotations"]
    assert notes["etcd.rke2.cattle.io/node-name"] == server.read(f"{DATA}/server/db/etcd/name")
    assert json.loads(notes["rke2.io/node-args"])[0] == "server" and password not in json.dumps(notes)


def test_a_node_with_rke2s_finalizers_can_be_deleted(server):
    finalizers = ["wrangler.cattle.io/node", "wrangler.cattle.io/managed-etcd-controller"]
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "stock", "finalizers": finalizers}}
    server.kubectl("create", "--filename=-", input=json.dumps(node))
    server.kubectl("create", "secret", "generic", "--namespace=kube-system", "stock.node-password.rke2")
    server.kubectl("delete", "node", "stock", "--timeout=60s")
    assert not server.get("secret", "stock.node-password.rke2")
