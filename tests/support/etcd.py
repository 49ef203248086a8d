"""A real etcd on a node's own data and certificates, and etcdctl as the independent witness of what is in it."""

import base64
import hashlib
import json
import os
import subprocess

import yaml
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from support import kubernetes
from support.system import ENVIRONMENT, eventually, run


def program():
    return os.environ.get("ETCD") or kubernetes.daemons() / "etcd"


class Etcd:
    """It runs, as a context manager, with the configuration that podstage has written, and `changes` to that."""

    def __init__(self, node, port=2379, **changes):
        self.node, self.port, self.changes, self.process = node, port, changes, None

    def __enter__(self):
        text = (self.node.data / "server/db/etcd/config").read_text().replace("/var/lib/rancher", f"{self.node.root}/var/lib/rancher")
        quick = {"election-timeout": 1000, "heartbeat-interval": 100}
        config, log = (self.node.root.with_name(f"etcd-{self.port}.{ending}") for ending in ("yaml", "log"))
        config.write_text(json.dumps(yaml.safe_load(text) | quick | self.changes))
        with log.open("w") as stream:
            self.process = subprocess.Popen([program(), "--config-file", config], stderr=stream, env=ENVIRONMENT)
        answers = ("get", "a", "--consistency=s", "--dial-timeout=1s", "--command-timeout=1s")
        eventually(lambda: self.process.poll() is not None or self.ctl(*answers, status=None).returncode == 0, "etcd")
        assert self.process.poll() is None, log.read_text()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def ctl(self, *arguments, **options):
        tls = self.node.data / "server/tls/etcd"
        files = ("--cacert", tls / "server-ca.crt", "--cert", tls / "client.crt", "--key", tls / "client.key")
        return run(kubernetes.daemons() / "etcdctl", f"--endpoints=https://127.0.0.1:{self.port}", *files, *arguments, **options)

    def report(self, *arguments):
        return json.loads(self.ctl(*arguments, "--write-out=json").stdout)

    def everything(self):
        return self.report("get", "--prefix", "")

    def values(self):
        return {base64.b64decode(one["key"]).decode(): base64.b64decode(one["value"]).decode() for one in self.everything().get("kvs", [])}

    def second_member(self):
        """Added to this one's cluster, and not started yet."""
        urls = {"advertise-client-urls": 3379, "listen-client-urls": 3379, "listen-peer-urls": 3380, "initial-advertise-peer-urls": 3380}
        changes = {name: f"https://127.0.0.1:{port}" for name, port in urls.items()}
        added = self.ctl("member", "add", "second", f"--peer-urls={changes['listen-peer-urls']}").stdout
        changes["initial-cluster"] = added.partition('ETCD_INITIAL_CLUSTER="')[2].partition('"')[0]
        changes |= {"name": "second", "initial-cluster-state": "existing", "data-dir": str(self.node.root.with_name("second"))}
        return Etcd(self.node, 3379, **changes, **{"listen-client-http-urls": "", "listen-metrics-urls": ""})


def bootstrap_entry(node, password):
    """The key and the value that a server keeps in etcd. Written from the format, so it shares no code with podstage."""
    paths = {"ServiceKey": "tls/service.key", "PasswdFile": "cred/passwd", "IPSECKey": "cred/ipsec.psk"}
    paths |= {"EncryptionConfig": "cred/encryption-config.json", "EncryptionHash": "cred/encryption-state.json"}
    authorities = {"Server": "server", "Client": "client", "RequestHeader": "request-header", "ETCDServer": "etcd/server", "ETCDPeer": "etcd/peer"}
    for name, stem in authorities.items():
        paths |= {f"{name}CA": f"tls/{stem}-ca.crt", f"{name}CAKey": f"tls/{stem}-ca.key"}
    contents = {name: base64.b64encode((node.data / "server" / path).read_bytes()).decode() for name, path in paths.items()}
    plain = json.dumps({name: {"Timestamp": "2026-01-01T00:00:00Z", "Content": content} for name, content in contents.items()})
    salt, nonce = os.urandom(8).hex(), os.urandom(12)
    sealed = AESGCM(hashlib.pbkdf2_hmac("sha1", password.encode(), salt.encode(), 4096, 32)).encrypt(nonce, plain.encode(), None)
    return "/bootstrap/" + hashlib.sha256(password.encode()).hexdigest()[:12], f"{salt}:{base64.b64encode(nonce + sealed).decode()}"
