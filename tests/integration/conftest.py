import shutil
import tempfile
from pathlib import Path

import pytest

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
