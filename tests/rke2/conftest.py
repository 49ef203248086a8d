"""RKE2 itself is the judge here: $RKE2 names its program. These tests are no part of CI."""

import itertools
from contextlib import ExitStack

import pytest

from support import kubernetes, stock
from support.machine import Machine

addresses = itertools.count(1)


def pytest_configure():
    stock.program()
    kubernetes.download_all()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        report.sections += [(f"logs of {node.name}", node.diagnosis()) for node in Machine.running]


@pytest.fixture
def new_node():
    """Makes machines with both programs installed and neither started. One with a `server` is its worker."""
    with ExitStack() as stack:

        def make(name, server=None, **options):
            node = stack.enter_context(stock.StockNode(name, next(addresses), "agent" if server else "server", **options))
            node.install()
            if server:
                node.connect(server)
                node.configure(f"server: https://{server.address}:9345\n", "10-server.yaml")
            return node

        yield make
