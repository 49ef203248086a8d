"""The service as systemd drives it, but under --root: no kubelet runs, so tests/node has health and rollback."""

import os
import signal
import socket
from contextlib import contextmanager

import pytest

from support.node import CONFIG
from support.system import eventually

VERBOSE = "kube-scheduler-arg: [v=4]\n"


class Manager:
    """systemd's end of sd_notify."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(path))
        self.socket.settimeout(120)

    def wait_for(self, text):
        while text not in (message := self.socket.recv(4096).decode()):
            pass
        return message


@contextmanager
def started(node, *flags, env=None, ready=True):
    path = node.root.with_name("notify")
    path.unlink(missing_ok=True)
    manager = Manager(path)
    with manager.socket, node.running("server", *flags, env={"NOTIFY_SOCKET": str(path), **(env or {})}) as service:
        service.manager = manager
        if ready:
            manager.wait_for("READY=1")
            manager.wait_for("STATUS=server one")
            manager.socket.close()  # A queue that nobody reads would block the sender.
        yield service


@pytest.fixture
def service(applied):
    with started(applied) as running:
        yield running


def says(service, text):
    eventually(lambda: text in service.log(), f"the service to say {text!r}")


def is_verbose(node):
    return "--v=4" in node.arguments("kube-scheduler")


def test_a_change_is_pending_until_a_reload(applied, service):
    before = applied.snapshot()
    applied.configure(VERBOSE, "verbose.yaml")  # The folder is new too.
    says(service, "pending: kube-scheduler-arg (restarts kube-scheduler)")
    assert applied.report("status")["changes"]["state"] == "pending" and not is_verbose(applied)

    assert "generation 2 applied" in applied.podstage("reload").stdout
    after = applied.snapshot()
    assert is_verbose(applied) and applied.report("status")["changes"]["state"] == "applied"
    assert [os.path.basename(path) for path in before if "pod-manifests" in path and before[path] != after[path]] == ["kube-scheduler.yaml"]
    assert "nothing has changed" in applied.podstage("reload").stdout

    assert applied.report("reload")["changed"] is False
    applied.configure("", "verbose.yaml")
    assert applied.report("reload")["changed"] is True


def test_an_invalid_change_is_rejected_at_once_at_a_reload_and_at_a_start(applied):
    with started(applied) as service:
        applied.configure(VERBOSE + "debug: perhaps\n", "broken.yaml")
        says(service, f"{CONFIG}.d/broken.yaml:2")
        assert "broken.yaml:2" in applied.podstage("reload", status=1).stderr
        assert applied.report("status")["changes"]["state"] == "rejected"
    (applied.manifests / "etcd.yaml").unlink()
    with started(applied) as service:
        assert "broken.yaml:2" in service.log()
        assert (applied.manifests / "etcd.yaml").exists() and not is_verbose(applied)
        assert applied.report("status")["generation"] == 1


def test_auto_apply_takes_a_burst_of_writes_as_one_change(applied):
    applied.configure("podstage-auto-apply: true\n", "auto.yaml")
    with started(applied) as service:
        service.send_signal(signal.SIGSTOP)  # However slow this test is, the service sees a burst.
        for level in range(5):
            applied.configure(f"kube-scheduler-arg: [v={level}]\n", "verbose.tmp").rename(applied / f"{CONFIG}.d/verbose.yaml")
        service.send_signal(signal.SIGCONT)
        says(service, "generation 3 applied")
        assert is_verbose(applied) and len(applied.report("history")) == 3


def test_a_manifest_that_was_moved_away_stays_away_until_a_reload(applied, service):
    etcd = applied.manifests / "etcd.yaml"
    content = etcd.read_bytes()
    etcd.unlink()
    says(service, "etcd.yaml was removed by someone else")
    assert len(applied.report("status")["drift"]) == 1 and not etcd.exists()
    applied.podstage("reload")
    assert etcd.read_bytes() == content and len(applied.report("history")) == 1


def test_a_restart_after_a_crash_applies_nothing_but_the_operators_restart_does(applied):
    with started(applied) as service:
        applied.configure(VERBOSE, "verbose.yaml")
        (applied.manifests / "etcd.yaml").unlink()
        service.kill()
    with started(applied):
        assert not is_verbose(applied) and not (applied.manifests / "etcd.yaml").exists()
    with started(applied):
        assert is_verbose(applied) and (applied.manifests / "etcd.yaml").exists()


def test_a_rollback_outlasts_a_restart_and_ends_with_a_reload(applied):
    applied.configure(VERBOSE, "verbose.yaml")
    with started(applied):
        assert "rollback to generation 1" in applied.podstage("rollback").stdout
    with started(applied):
        assert not is_verbose(applied) and applied.report("status")["changes"]["state"] == "rolled back"
        applied.podstage("reload")
        assert is_verbose(applied)


def test_a_first_start_waits_for_a_valid_configuration_and_feeds_the_watchdog(fresh):
    fresh.configure("debug: perhaps\n", "broken.yaml")
    with started(fresh, env={"WATCHDOG_USEC": "400000"}, ready=False) as service:
        assert "broken.yaml:1" in service.manager.wait_for("STATUS=waiting")
        service.manager.wait_for("WATCHDOG=1")
        fresh.configure("debug: false\n", "broken.yaml")
        service.manager.wait_for("READY=1")
        service.terminate()
        service.manager.wait_for("STOPPING=1")
        assert service.wait() == 0 and service.log().count("broken.yaml:1") == 1


def test_outside_systemd_a_first_start_that_fails_ends_the_service(fresh):
    fresh.configure("debug: perhaps\n", "broken.yaml")
    assert "broken.yaml:1" in fresh.podstage("server", status=1).stderr


def test_one_writer_at_a_time(applied):
    assert "not running" in applied.podstage("reload", status=1).stderr
    with started(applied):
        for command in ("apply", "server"):
            assert "systemctl reload podstage-server" in applied.podstage(command, status=1).stderr


def test_a_shell_computes_the_services_node_and_no_secret_is_told(applied):
    applied.write("/etc/default/rke2-server", "HTTPS_PROXY=http://me:hunter2@proxy:3128\n")
    applied.configure("debug: true\nkube-apiserver-extra-env: [VAULT_TOKEN=hunter2]\n", "secret.yaml")
    with started(applied, "--kube-scheduler-arg", "v=4", env={"RKE2_AGENT_TOKEN": "hunter2"}) as service:
        assert is_verbose(applied) and "proxy:3128" in (applied.manifests / "etcd.yaml").read_text()
        assert applied.podstage("plan", env={"HTTP_PROXY": "http://the-shells"}).stdout == "No changes.\n"
        applied.write("/etc/default/rke2-server", "HTTPS_PROXY=http://me:hunter3@proxy:3128\n")
        applied.configure("debug: true\nkube-apiserver-extra-env: [VAULT_TOKEN=hunter3]\n", "secret.yaml")
        says(service, "pending")
        told = [applied.podstage(command, *form).stdout for command in ("plan", "status", "history") for form in ([], ["--json"])]
        assert "VAULT_TOKEN" in told[0] and "hunter" not in "".join(told) + applied.podstage("reload").stdout + service.log()
