"""Two servers are booted once each, side by side, and shared. A test leaves its server healthy."""

import itertools
from contextlib import ExitStack

import pytest

from support import kubernetes
from support.cluster import ClusterNode
from support.machine import Machine
from support.system import SOURCE

SHARED_SERVERS = ("server", "hardened")
addresses = itertools.count(2)


def pytest_configure():
    kubernetes.download_all()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """All tests of one server run in one process, in the order of their files."""
    for item, name in itertools.product(items, SHARED_SERVERS):
        if name in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(name))
    items.sort(key=lambda item: item.get_closest_marker("outage") is not None)
    items.sort(key=lambda item: item.get_closest_marker("xdist_group") is None)  # They take longest, so they start first.


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        report.sections += [(f"logs of {node.name}", node.diagnosis()) for node in Machine.running]


@pytest.fixture(scope="session")
def server(request):
    """Kubernetes 1.34, from the cloud-init example."""
    node = ClusterNode("server-1")
    request.addfinalizer(node.destroy)
    node.boot_with((SOURCE / "config/cloud-init/server.yaml").read_text())
    node.wait_active()
    node.wait_ready()
    return node


@pytest.fixture(scope="session")
def hardened(request):
    """Under `profile: cis`. It starts on Kubernetes 1.33, and test_hardened.py upgrades it."""
    node = ClusterNode("hardened", minor="1.33")
    request.addfinalizer(node.destroy)
    node.install().configure("profile: cis\n")
    node.run("useradd", "--system", "--user-group", "etcd")
    node.sh("cp /usr/share/podstage/60-podstage-cis.conf /etc/sysctl.d && systemctl restart systemd-sysctl")
    node.start()
    node.wait_ready()
    return node


@pytest.fixture
def new_node():
    """Makes machines with podstage installed but not started. One with a `peer` is a worker on that one's network."""
    with ExitStack() as stack:

        def make(name, minor="1.34", peer=None, install=True):
            node = stack.enter_context(ClusterNode(name, next(addresses), minor, "agent" if peer else "server"))
            if install:
                node.install()
                if peer:
                    node.connect(peer)
            return node

        yield make
