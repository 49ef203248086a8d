"""A server's data folder in the shape that RKE2 leaves. No RKE2 binary is at hand, so this follows its source."""

import base64
import hashlib
import json
import os
import shutil
import uuid

import yaml

from support import openssl
from support.node import DATA
from support.system import run

AUTHORITIES = {
    "client-ca": "rke2-client",
    "server-ca": "rke2-server",
    "request-header-ca": "rke2-request-header",
    "etcd/server-ca": "etcd-server",
    "etcd/peer-ca": "etcd-peer",
}
# What every server of a cluster shares, in server/. RKE2 refuses to start if one is newer than its copy in etcd.
SHARED_FILES = (
    *(f"tls/{stem}.{kind}" for stem in AUTHORITIES for kind in ("crt", "key")),
    *("tls/service.key", "cred/passwd", "cred/ipsec.psk", "cred/encryption-config.json", "cred/encryption-state.json"),
)
LOOPBACK = ("localhost", "127.0.0.1", "::1")
CLIENT, SERVER, BOTH = "clientAuth", "serverAuth", "serverAuth,clientAuth"


def node_leaves(name, *addresses):
    """Each leaf's signer, subject, usage and names, by its stem in the data folder."""
    return {
        "agent/serving-kubelet": ("server-ca", f"/CN={name}", SERVER, {name, *addresses, *LOOPBACK}),
        "agent/client-kubelet": ("client-ca", f"/O=system:nodes/CN=system:node:{name}", CLIENT, set()),
        "agent/client-kube-proxy": ("client-ca", "/CN=system:kube-proxy", CLIENT, set()),
        "agent/client-rke2-controller": ("client-ca", "/CN=system:rke2-controller", CLIENT, set()),
    }


def server_leaves(name, address, *more_names):
    own = {name, name.partition(".")[0], address, "10.43.0.1", *LOOPBACK, *more_names}
    services = {"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}
    clients = {
        "admin": "/O=system:masters/CN=system:admin",
        "supervisor": "/O=system:masters/CN=system:rke2-supervisor",
        "kube-apiserver": "/O=system:masters/CN=system:apiserver",
        "controller": "/CN=system:kube-controller-manager",
        "scheduler": "/CN=system:kube-scheduler",
        "rke2-cloud-controller": "/CN=rke2-cloud-controller-manager",
    }
    leaves = {
        **{f"client-{stem}": ("client-ca", subject, CLIENT, set()) for stem, subject in clients.items()},
        **{
            f"{pod}/{pod}": ("server-ca", f"/CN={pod}", SERVER, {*LOOPBACK})
            for pod in ("kube-scheduler", "kube-controller-manager")
        },
        "client-auth-proxy": ("request-header-ca", "/CN=system:auth-proxy", CLIENT, set()),
        "serving-kube-apiserver": ("server-ca", "/CN=kube-apiserver", SERVER, own | services),
        "etcd/client": ("etcd/server-ca", "/CN=etcd-client", CLIENT, set()),
        "etcd/server-client": ("etcd/server-ca", "/CN=etcd-server", BOTH, own | {"kine.sock"}),
        "etcd/peer-server-client": ("etcd/peer-ca", "/CN=etcd-peer", BOTH, own | {"kine.sock"}),
    }
    return {f"server/tls/{stem}": leaf for stem, leaf in leaves.items()} | node_leaves(name, address)


def sign_leaf(node, stem, leaf, **options):
    signer, *details = leaf
    openssl.sign(node.data / stem, node.data / "server/tls" / signer, *details, **options)


def write_credentials(node, name, address):
    tls = node.data / "server/tls"
    for stem, prefix in AUTHORITIES.items():
        openssl.make_authority(tls / stem, f"{prefix}-ca@1760000000")
    for stem, leaf in server_leaves(name, address).items():
        sign_leaf(node, stem, leaf)
    run("openssl", "genrsa", "-traditional", "-out", tls / "service.key", 2048)
    password = uuid.uuid4().hex
    key = {"name": "aescbckey", "secret": base64.b64encode(os.urandom(32)).decode()}
    secrets = {"resources": ["secrets"], "providers": [{"aescbc": {"keys": [key]}}, {"identity": {}}]}
    encryption = {"kind": "EncryptionConfiguration", "apiVersion": "apiserver.config.k8s.io/v1", "resources": [secrets]}
    node.write(f"{DATA}/server/cred/passwd", f"{password},node,node,rke2:agent\n{password},server,server,rke2:server\n")
    node.write(f"{DATA}/server/cred/encryption-config.json", json.dumps(encryption))
    node.write("/etc/rancher/node/password", uuid.uuid4().hex + "\n")
    node.write(f"{DATA}/server/db/etcd/name", f"{name}-{uuid.uuid4().hex[:8]}")


def respell(path, change=lambda document: None):
    """Other bytes for the same YAML."""
    document = yaml.safe_load(path.read_text())
    change(document)
    path.write_text(yaml.safe_dump(document, default_flow_style=None, indent=4, width=1000))


def disguise(node):
    """Leave nothing of podstage's in a folder that it has filled: no state, no uid, and no file in its spelling."""

    def as_rke2s(pod):
        container = pod["spec"]["containers"][0]
        mounted = [one["mountPath"] for one in container["volumeMounts"] if one["name"].startswith("file")]
        digest = hashlib.sha256(b"".join((node / path).read_bytes() for path in mounted)).hexdigest()
        container["env"][0] = {"name": "FILE_HASH", "value": digest}
        pod["metadata"] |= {"uid": uuid.uuid4().hex, "creationTimestamp": None}

    shutil.rmtree(node.data / "podstage")
    for path in (*node.data.glob("server/cred/*.kubeconfig"), *node.data.glob("agent/*.kubeconfig")):
        respell(path, lambda kubeconfig: kubeconfig.update(preferences={}))
    for path in (node.data / "server/db/etcd/config", node.data / "server/etc/cloud-config.yaml"):
        respell(path)
    respell(node / "/etc/rancher/rke2/rke2-pss.yaml")
    respell(node.data / "server/etc/egress-selector-config.yaml")
    for path in node.manifests.iterdir():
        respell(path, as_rke2s)
    config = node.data / "agent/etc/containerd/config.toml"
    config.write_text("".join(line for line in config.read_text().splitlines(True) if not line.startswith("#")))


def make_server(node, name, address, apply):
    """`apply` runs `podstage apply` on the node, for the files that are too long to write here."""
    write_credentials(node, name, address)
    apply("--podstage-take-over")
    disguise(node)


def identities(node, paths):
    """Equal for files that were not written, not even with the same bytes."""
    return {str(path.relative_to(node.root)): (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def shared_files(node):
    return identities(node, (node.data / "server" / name for name in SHARED_FILES))
