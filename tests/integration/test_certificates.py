"""A server's certificates, keys and kubeconfigs, as the openssl tool sees them."""

import base64
import hashlib
import shutil
import stat

import pytest
import yaml

from support import archives, openssl, rke2
from support.node import DATA

NAME, ADDRESS = "one.example.org", "10.0.0.1"
SETTINGS = f"node-name: {NAME}\nnode-ip: {ADDRESS}\ntls-san: [lb.example.org, 'fd00::9']\n"
LEAVES = rke2.server_leaves(NAME, ADDRESS, "lb.example.org", "fd00::9")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def rewritten(node, before):
    return {path.removeprefix(DATA[1:] + "/") for path, now in node.snapshot().items() if before.get(path) != now}


@pytest.fixture
def server(node):
    archives.write_rke2_archive(node.images)
    node.configure(SETTINGS)
    node.podstage("apply", umask=0)
    return node


def test_a_fresh_server_has_rke2s_certificates_kubeconfigs_and_token(server):
    tls = server.data / "server/tls"
    for stem, prefix in rke2.AUTHORITIES.items():
        found = openssl.describe(tls / f"{stem}.crt")
        assert (found["subject"].partition("@")[0], found["days"]) == (f"/CN={prefix}-ca", 3650)
    for stem, (signer, subject, usage, names) in LEAVES.items():
        certificate, key = openssl.files(server.data / stem)
        assert openssl.describe(certificate) == {"subject": subject, "usage": usage, "names": names, "days": 365}
        assert openssl.is_signed_by(certificate, tls / f"{signer}.crt") and openssl.is_pair(server.data / stem)
        assert certificate.read_text().endswith((tls / f"{signer}.crt").read_text())
        assert key.read_text().startswith("-----BEGIN EC PRIVATE KEY-----\n")
        assert (mode(certificate), mode(key)) == (0o644 if stem.startswith("server") else 0o600, 0o600)
    assert not openssl.is_signed_by(tls / "client-admin.crt", tls / "server-ca.crt")
    assert {mode(server.data / "server" / folder) for folder in ("", "tls", "cred", "etc", "db/etcd")} == {0o700}
    assert {mode(path) for path in (server.data / "server/cred").iterdir()} == {0o600}

    kubeconfigs = [*server.data.glob("server/cred/*.kubeconfig"), *server.data.glob("agent/*.kubeconfig")]
    assert len(kubeconfigs) == 9
    for kubeconfig in (yaml.safe_load(path.read_text()) for path in kubeconfigs):
        cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
        assert cluster.pop("server") == "https://127.0.0.1:6443"
        assert all((server / path).is_file() for path in (*cluster.values(), *user.values()))
    admin = server / "/etc/rancher/rke2/rke2.yaml"
    user = yaml.safe_load(admin.read_text())["users"][0]["user"]
    assert (base64.b64decode(user["client-key-data"]), mode(admin)) == ((tls / "client-admin.key").read_bytes(), 0o600)

    password = (server.data / "server/cred/passwd").read_text().partition(",")[0]
    digest = hashlib.sha256((tls / "server-ca.crt").read_bytes()).hexdigest()
    assert (server.data / "server/node-token").read_text() == f"K10{digest}::server:{password}\n"


def test_a_leaf_that_is_due_is_renewed_with_only_the_pod_that_uses_it(server):
    due, not_due = "server/tls/client-scheduler", "server/tls/client-admin"
    rke2.sign_leaf(server, due, LEAVES[due], lifetime=119 * openssl.DAY)
    rke2.sign_leaf(server, not_due, LEAVES[not_due], lifetime=151 * openssl.DAY)
    before = server.snapshot()
    assert "client-scheduler.crt (was valid until" in server.podstage("apply").stderr
    assert {path for path in rewritten(server, before) if not path.startswith("podstage/")} == {
        f"{due}.crt",
        "agent/pod-manifests/kube-scheduler.yaml",
        "etc/rancher/rke2/rke2.yaml",
    }
    assert openssl.describe(server.data / f"{due}.crt")["days"] == 365 and openssl.is_pair(server.data / due)


def test_no_setting_rewrites_a_ca_a_service_key_a_password_or_an_encryption_key(server):
    before = rke2.shared_files(server)
    server.configure("token: other\nsecrets-encryption-provider: secretbox\ntls-san+: [new.example.org]\n", "new.yaml")
    server.podstage("apply")
    assert "new.example.org" in openssl.describe(server.data / "server/tls/serving-kube-apiserver.crt")["names"]
    assert rke2.shared_files(server) == before


def test_an_operators_own_intermediate_ca_signs_and_stays(node):
    root, tls = node.root.with_name("root-ca"), node.data / "server/tls"
    openssl.make_authority(root, "Example Root")
    openssl.make_authority(tls / "server-ca", "Example Intermediate", signer=root)
    before = rke2.identities(node, openssl.files(tls / "server-ca"))
    archives.write_rke2_archive(node.images)
    node.configure(SETTINGS)
    node.podstage("apply")
    assert rke2.identities(node, openssl.files(tls / "server-ca")) == before
    assert openssl.is_signed_by(tls / "serving-kube-apiserver.crt", f"{root}.crt")
    assert (tls / "server-ca.nochain.crt").read_text().count("BEGIN CERTIFICATE") == 1


def test_bad_input_stops_with_its_cause_and_remedy_before_anything_changes(server):
    def refused(*words):
        before = server.snapshot()
        message = server.podstage("apply", status=1).stderr
        assert all(word in message for word in (*words, "fix: ")), message
        assert "BEGIN" not in message and not rewritten(server, before)

    server.write(f"{DATA}/server/db/etcd/member/snap/db", "etcd's data")
    server.configure("kube-scheduler-arg: v=2\n", "10-pending.yaml")
    server.configure("\nnode-name: two\n", "20-bad.yaml")
    refused("20-bad.yaml:2", f"node-name: {NAME}")
    server.configure("profile: cis\n", "20-bad.yaml")
    refused("20-bad.yaml:1", '"etcd"', "useradd")
    server.configure("", "20-bad.yaml")

    tls = server.data / "server/tls"
    for name in ("serving-kube-apiserver.key", "etcd/peer-ca.key"):
        key = (tls / name).read_text()
        shutil.copy(tls / "client-admin.key", tls / name)
        refused(name, "does not match")
        (tls / name).write_text(key)
    (server.data / "server/cred/encryption-config.json").unlink()
    refused("encryption-config.json", "backup")
    assert (server.data / "server/db/etcd/member/snap/db").read_text() == "etcd's data"


def test_rotate_replaces_the_chosen_keys_at_the_next_pass_and_never_a_ca(applied):
    def pairs():
        return {path.name: path.read_text() for path in (applied.data / "server/tls").rglob("*") if path.suffix in (".crt", ".key")}

    before = pairs()
    assert "never replaces a CA" in applied.podstage("certificate", "rotate", "-s", "certificate-authority", status=1).stderr
    assert "api-server, " in applied.podstage("certificate", "rotate", "--service=apiserver", status=1).stderr
    (applied.data / "server/tls/client-admin.crt").write_text("damaged")
    assert "next start replaces 3" in applied.podstage("certificate", "rotate", "-s", "admin", "--service", "api-server").stdout
    applied.podstage("apply")
    changed = {name.rpartition(".")[0] + name[-4:] for name, text in pairs().items() if text != before[name]}
    assert changed == {stem + end for stem in ("client-admin", "client-kube-apiserver", "serving-kube-apiserver") for end in (".crt", ".key")}
    applied.podstage("plan", "--exit-code")
    checked = applied.report("certificate", "check", "--service=api-server")
    assert [(one["state"], one["days_left"]) for one in checked] == [("ok", 364)] * 2
    assert len(applied.report("certificate", "check")) == 22


def test_an_agent_token_that_is_set_later_leaves_the_servers_token_alone(applied):
    token = (applied.data / "server/token").read_text()
    applied.podstage("apply", "--agent-token=for-workers")
    assert (applied.data / "server/token").read_text() == token
    assert (applied.data / "server/agent-token").read_text().endswith("::node:for-workers\n")
