"""The metrics and their port. tests/node has those that need a kubelet."""

import re
import socket
import time
import urllib.request
from contextlib import ExitStack

import pytest
import yaml

from support.metrics import samples
from support.openssl import DAY
from support.system import SOURCE, eventually, run

RULES = SOURCE / "config/prometheus/podstage.rules.yml"
ADDRESS = ("127.0.0.1", 9346)


def metrics(node):
    return samples(node.podstage("metrics").stdout)


def test_the_metrics_follow_the_node(applied):
    now = metrics(applied)
    assert now.items() >= {"generation": 1, "change_pending": 0, "change_rejected": 0, "images_missing": 0}.items()
    assert now["last_import_images"] == len([name for name in applied.containerd.pinned() if "@" not in name])
    assert round((now['certificate_expiry_timestamp_seconds{file="agent/client-kubelet.crt"}'] - time.time()) / DAY) == 365
    assert (now["healthy"], now['component_unknown{component="kubelet"}']) == (0, 1)

    applied.configure("kube-scheduler-arg: [v=4]\n", "50.yaml")
    (applied.images / "site.txt").write_text("site/absent:1\n")
    assert metrics(applied).items() >= {"change_pending": 1, "change_rejected": 0, "images_missing": 1}.items()
    applied.configure("node-ip: nowhere\n", "50.yaml")
    assert metrics(applied).items() >= {"change_pending": 0, "change_rejected": 1}.items()


def test_a_node_that_is_not_known_to_be_healthy_fails_the_status(applied):
    assert applied.report("status", "--exit-code", status=1)["health"]["state"] == "unknown"


def test_the_rules_are_valid_use_real_metrics_and_fire(applied, scratch):
    run("promtool", "check", "rules", RULES)
    assert set(re.findall(r"podstage_(\w+)", RULES.read_text())) - {name.partition("{")[0] for name in metrics(applied)} == {
        "component_restarts", "server_ready", "server_tunnel_up", "chart_job",  # Only a running node has these.
    }
    series = [
        {"series": f'podstage_component_{kind}{{component="{name}", instance="n"}}', "values": f"{value}x5"}
        for name, values in {"etcd": (0, 0), "node": (0, 1), "disk": (1, 0)}.items()
        for kind, value in zip(("healthy", "unknown"), values)
    ]
    firing = {"expr": 'count by (component) (ALERTS{alertstate="firing"})', "eval_time": "4m"}
    firing["exp_samples"] = [{"labels": '{component="etcd"}', "value": 1}]
    test = {"rule_files": [str(RULES)], "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": [firing]}]}
    (scratch / "test.yml").write_text(yaml.safe_dump(test))
    run("promtool", "test", "rules", scratch / "test.yml")


def answer_to(request):
    try:
        with socket.create_connection(ADDRESS, timeout=30) as connection:
            connection.sendall(request)
            return connection.recv(12).decode()
    except ConnectionRefusedError:
        return ""


def test_the_service_serves_them_when_asked_and_trusts_no_client(applied):
    with applied.running("server") as service, ExitStack() as stack:
        eventually(lambda: "ready" in service.log(), "the service")
        assert not answer_to(b"GET /metrics HTTP/1.1\r\n\r\n")
        applied.configure("podstage-metrics-address: 127.0.0.1:9346\n", "50.yaml")
        applied.podstage("reload")
        assert eventually(lambda: answer_to(b"GET /metrics HTTP/1.1\r\n\r\n")) == "HTTP/1.1 200"

        for _ in range(200):  # These never say anything.
            stack.enter_context(socket.create_connection(ADDRESS))
        for request, status in {
            b"GET /../etc/passwd HTTP/1.1\r\n\r\n": 404,
            b"POST /metrics HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n": 405,
            b"\x16\x03\x01\x00\xff\n\n": 400,
            b"GET /metrics HTTP/1.1\r\nA: " + b"a" * 9000: 431,
        }.items():
            assert answer_to(request) == f"HTTP/1.1 {status}"
        assert samples(urllib.request.urlopen("http://127.0.0.1:9346/metrics").read().decode())["generation"] == 2

        applied.configure("", "50.yaml")
        applied.podstage("reload")
        eventually(lambda: "127.0.0.1:9346" not in run("ss", "--listening", "--tcp", "--numeric").stdout, "the port to close")


@pytest.mark.parametrize("address", ["9346", "localhost:9346", "127.0.0.1:80", "127.0.0.1:99999", "::1:9346"])
def test_a_bad_address_is_an_error(node, address):
    node.configure(f"podstage-metrics-address: '{address}'")
    assert "127.0.0.1:9346" in node.podstage("config", "check", status=1).stdout
