import shutil
import tempfile
from pathlib import Path

import pytest

from support.archives import write_rke2_archive
from support.containerd import Containerd
from support.node import Node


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
