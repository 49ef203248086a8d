"""A few servers run side by side, and tests share them: see support/shared.py."""

import itertools
import os
import random
from contextlib import ExitStack

import pytest

from support import bundle, charts, kubernetes
from support.cluster import ClusterNode
from support.machine import Machine
from support.servers import Switch
from support.shared import SharedMachine, Stage, stages_of
from support.system import SOURCE

SHARED_SERVERS = ("server", "hardened", "veteran", "charted")
addresses = itertools.count(2)


def pytest_configure(config):
    kubernetes.download_all()
    charts.programs()
    if config.option.markexpr != "not deep":
        bundle.etcd_3_6()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """All tests of one server run in one process: by stage, or in the random order that $SHUFFLE seeds."""
    for item, name in itertools.product(items, SHARED_SERVERS):
        if name in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(name))
    for item in items:
        if "on_switch" in item.fixturenames:
            item.add_marker(pytest.mark.crowded)
    if "SHUFFLE" in os.environ:
        random.Random(os.environ["SHUFFLE"]).shuffle(items)
    else:
        items.sort(key=stages_of)
    items.sort(key=lambda item: item.get_closest_marker("xdist_group") is None)  # They take longest, so they start first.


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        report.sections += [(f"logs of {node.name}", node.diagnosis()) for node in Machine.running]


@pytest.fixture(scope="session")
def shared():
    """Each shared machine by its name."""
    machines = {}
    yield machines
    for machine in machines.values():
        machine.destroy()


@pytest.fixture
def shared_node(shared, request):
    def get(name, steps, **options):
        return shared.setdefault(name, SharedMachine(lambda: ClusterNode(name, **options), steps)).ready_for(request.node)

    return get


@pytest.fixture
def server(shared_node):
    """Kubernetes 1.34, from the cloud-init example."""

    def boot(node):
        node.boot_with((SOURCE / "config/cloud-init/server.yaml").read_text())
        node.wait_active()
        node.wait_ready()

    return shared_node("server-1", {Stage.FRESH: boot})


@pytest.fixture
def hardened(shared_node):
    """Under `profile: cis`. It starts on Kubernetes 1.33, and test_hardened.py upgrades it."""

    def boot(node):
        node.install().configure("profile: cis\n")
        node.run("useradd", "--system", "--user-group", "etcd")
        node.sh("cp /usr/share/podstage/60-podstage-cis.conf /etc/sysctl.d && systemctl restart systemd-sysctl")
        node.start()
        node.wait_ready()

    return shared_node("hardened", {Stage.FRESH: boot}, minor="1.33")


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


@pytest.fixture
def on_switch():
    """Makes machines like those, of either role, that all reach each other through its `switch`."""
    with Switch() as switch, ExitStack() as stack:

        def make(name, minor="1.34", role="server", install=True):
            node = stack.enter_context(ClusterNode(name, next(addresses), minor, role))
            return switch.plug(node.install()) if install else node

        make.switch = switch
        yield make
