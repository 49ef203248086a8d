"""Rules for every Python test: a network of its own, and no silent skips."""

import os

import pytest

from support.system import isolate_network


@pytest.fixture(scope="session", autouse=True)
def private_network():
    isolate_network()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
