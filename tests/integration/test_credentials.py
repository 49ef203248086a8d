"""`credentials issue` on a server that RKE2 made, and `credentials install` on a worker."""

import json
import stat

import pytest
import yaml

from support import archives, openssl, rke2
from support.node import DATA, Node

WORKER = "node-name: worker-1\nnode-ip: 10.0.0.2\nserver: https://10.0.0.1:9345\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Node(tmp_path_factory.mktemp("server"))
    server.configure(
        "node-name: server-1\nnode-ip: 10.0.0.1\ncluster-cidr: 10.8.0.0/16\ncluster-domain: example.test\n"
    )
    rke2.write_credentials(server, "server-1", "10.0.0.1")
    server.write(f"{DATA}/server/db/etcd/member/snap/db", "etcd's data")
    return server


@pytest.fixture
def worker(node):
    node.configure(WORKER)
    return node


def issue(server, *arguments, name="worker-1", out="-", **options):
    return server.podstage("credentials", "issue", name, "--node-ip", "10.0.0.2", "--out", out, *arguments, **options)


def install(worker, text, **options):
    return worker.podstage("credentials", "install", "-", input=text, **options)


def test_one_private_file_without_a_ca_key_gives_a_worker_its_certificates_and_settings(server, worker, scratch):
    before, file = server.snapshot(), scratch / "credentials"
    file.write_text("an older file, open to all")
    assert not issue(
        server, "--node-ip=fd00::2", "--node-external-ip=192.0.2.2", name="Worker-1", out=file, umask=0
    ).stderr
    assert server.snapshot() == before and stat.S_IMODE(file.stat().st_mode) == 0o600
    secrets = [path.read_text().splitlines()[1] for path in (server.data / "server").rglob("*.key")]
    secrets.append((server.data / "server/cred/passwd").read_text().partition(",")[0])
    assert not [secret for secret in secrets if secret in file.read_text()]

    assert not worker.podstage("credentials", "install", file).stderr
    for stem, (signer, subject, usage, names) in rke2.node_leaves(
        "worker-1", "10.0.0.2", "fd00::2", "192.0.2.2"
    ).items():
        certificate = worker.data / f"{stem}.crt"
        assert openssl.describe(certificate) == {"subject": subject, "usage": usage, "names": names, "days": 365}
        assert openssl.is_signed_by(certificate, server.data / f"server/tls/{signer}.crt")
        assert openssl.is_pair(worker.data / stem)
    assert "https://10.0.0.1:6443" in (worker.data / "agent/kubelet.kubeconfig").read_text()

    archives.write_rke2_archive(worker.images)
    worker.podstage("apply", "--role=agent")
    assert [path.name for path in worker.manifests.iterdir()] == ["kube-proxy.yaml"]
    manifest = (worker.manifests / "kube-proxy.yaml").read_text()
    assert "--cluster-cidr=10.8.0.0/16" in manifest
    kubelet = yaml.safe_load((worker.data / "agent/etc/kubelet.conf.d/00-rke2-defaults.conf").read_text())
    assert (kubelet["clusterDomain"], kubelet["clusterDNS"]) == ("example.test", ["10.43.0.10"])

    install(worker, issue(server).stdout)
    worker.podstage("apply")
    assert (worker.manifests / "kube-proxy.yaml").read_text() != manifest


def test_an_install_says_whether_it_has_changed_anything(server, worker):
    text = issue(server).stdout
    assert [worker.report("credentials", "install", "-", input=text)["changed"] for _ in range(2)] == [True, False]


def test_a_worker_without_credentials_stages_its_runtime_and_says_what_it_waits_for(worker):
    archives.write_rke2_archive(worker.images)
    remedy = "podstage credentials issue worker-1 --node-ip 10.0.0.2"
    assert remedy in worker.podstage("apply", "--role=agent").stderr
    assert (worker.data / "bin/kubelet").exists() and (worker.data / "agent/etc/containerd/config.toml").exists()
    assert "credentials" in worker.podstage("status", status=None).stdout


def test_a_host_that_the_api_servers_certificate_lacks_gets_a_warning_on_both_sides(server, worker):
    assert not issue(server, "--server=https://server-1:9345").stderr
    assert '"192.0.2.9"' in issue(server, "--advertise-address=192.0.2.9").stderr
    issued = issue(server, "--server=https://[fd00::9]:9345")
    assert "add fd00::9 to `tls-san`" in issued.stderr
    worker.configure("server: https://lb.example.org:9345\n", "lb.yaml")
    assert "add lb.example.org to `tls-san`" in install(worker, issued.stdout).stderr


@pytest.mark.parametrize(
    "name, arguments, words",
    [
        ("worker_1", [], "refuse the node name"),
        ("w" * 254, [], "up to 253"),
        ("server-1", [], "this server's own name"),
        ("worker-1", ["--node-ip=10.0.0.2/24"], '"10.0.0.2/24" is not an IP address'),
        ("worker-1", ["--server=lb:9345"], "https://HOST:9345"),
        ("worker-1", ["--data-dir=/elsewhere"], "no cluster CA"),
    ],
)
def test_a_bad_request_writes_no_file(server, scratch, name, arguments, words):
    assert words in issue(server, *arguments, name=name, out=scratch / "file", status=1).stderr
    assert not list(scratch.iterdir())


def test_a_link_or_a_device_is_not_replaced_by_the_file(server, scratch):
    (scratch / "link").symlink_to("elsewhere")
    assert "not a regular file" in issue(server, out=scratch / "link", status=1).stderr
    assert (scratch / "link").is_symlink()


def test_install_refuses_what_is_not_this_workers_and_changes_nothing(server, worker):
    good = issue(server).stdout
    install(worker, good)
    before = worker.snapshot(), server.snapshot()
    mismatched = json.loads(good)
    mismatched["files"]["client-kubelet.key"] = mismatched["files"]["serving-kubelet.key"]
    for text, words in (
        (good[: len(good) // 2], "not valid JSON"),
        (json.dumps(mismatched), "client-kubelet.key: the key does not match"),
        (issue(server, name="worker-2").stdout, "node-name: worker-2"),
        (" " * 2**21, "larger than the limit"),
    ):
        message = install(worker, text, status=1).stderr
        assert words in message and "BEGIN" not in message
    assert "this node is a server" in install(server, good, status=1).stderr
    # As an editor on Windows saves it.
    install(worker, "\ufeff" + good.replace("\n", "\r\n"))
    assert (worker.snapshot(), server.snapshot()) == before


def test_install_mends_damaged_credentials(server, worker):
    worker.write(f"{DATA}/podstage/credentials.json", "{")
    assert "credentials.json" in worker.podstage("config", "check", "--role=agent", status=1).stdout
    install(worker, issue(server).stdout)
    worker.podstage("config", "check", "--role=agent")


def test_a_worker_that_rke2_runs_keeps_its_certificates_until_the_takeover(server, worker):
    worker.write(f"{DATA}/agent/etc/rke2-agent-load-balancer.json", "{}")
    certificate = worker.write(f"{DATA}/agent/client-kubelet.crt", "RKE2's")
    assert "when it takes over" in install(worker, issue(server).stdout).stdout
    assert certificate.read_text() == "RKE2's"

    archives.write_rke2_archive(worker.images)
    assert "load balancer" in worker.podstage("apply", "--role=agent", status=1).stderr
    worker.podstage("apply", "--role=agent", "--podstage-take-over")
    assert openssl.is_pair(worker.data / "agent/client-kubelet")
