import shutil
import tempfile
from pathlib import Path

import pytest

from support import kubernetes, s3
from support.archives import write_rke2_archive
from support.containerd import Containerd
from support.etcd import Etcd, bootstrap_entry
from support.image_node import PATHS, image_node
from support.node import Node


def pytest_configure():
    """The tests cannot download, once they have left the host's network."""
    kubernetes.daemons()
    s3.program()


@pytest.fixture
def scratch():
    """A temporary folder with a short path, as sockets need."""
    folder = Path(tempfile.mkdtemp(prefix="podstage-"))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def node(scratch):
    (scratch / "node").mkdir()
    return Node(scratch / "node")


@pytest.fixture
def fresh(node):
    """A server as it is provisioned: a configuration and the release's archive, and nothing applied."""
    node.configure("node-name: one\nnode-ip: 10.0.0.1\n")
    write_rke2_archive(node.images)
    return node


@pytest.fixture
def applied(fresh):
    """That server at generation 1, with its containerd running as `containerd`."""
    with Containerd.of(fresh) as fresh.containerd:
        fresh.podstage("apply")
        yield fresh


@pytest.fixture(params=PATHS)
def site(request, scratch):
    """Runs a test over both paths of an import: placed blobs, and gRPC alone."""
    with image_node(scratch / "node", request.param) as node:
        node.path = request.param
        yield node


@pytest.fixture
def placing(scratch):
    with image_node(scratch / "node") as node:
        yield node


@pytest.fixture
def member(fresh):
    """A server whose etcd runs as `etcd`, and holds the bootstrap data and the key `kept`."""
    fresh.configure("node-name: one\nnode-ip: 127.0.0.1\ntoken: the-password\n")
    fresh.podstage("apply")
    with Etcd(fresh) as fresh.etcd:
        fresh.etcd.ctl("put", *bootstrap_entry(fresh, "the-password"))
        fresh.etcd.ctl("put", "kept", "value")
        yield fresh
