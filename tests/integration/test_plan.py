"""plan and status: what would change and why, with nothing written."""

import os
import pty
import shutil
import subprocess

import pytest

from support.node import CONFIG
from support.system import ENVIRONMENT


def effects(plan):
    return {component["name"]: component["action"] for component in plan["components"]}


def test_a_fresh_node_is_all_to_be_made_and_nothing_is_written(fresh):
    before = fresh.snapshot()
    plan = fresh.report("plan", "--exit-code", status=3)
    assert effects(plan)["etcd"] == effects(plan)["kubelet"] == "start" and plan["missing_images"] == []
    assert "PRIVATE KEY" not in fresh.podstage("plan").stdout
    assert fresh.report("status")["generation"] is None and fresh.report("history") == []
    assert fresh.snapshot() == before and not (fresh / "/run").exists()


def test_each_restart_has_its_setting_with_file_and_line(applied):
    assert applied.podstage("plan", "--exit-code").stdout == "No changes.\n"
    applied.configure("kube-scheduler-arg: [v=4]\nkubelet-arg+:\n  - max-pods=200\n", "tune.yaml")
    before = applied.snapshot()
    plan = applied.report("plan")
    causes = {one["name"]: [(cause["name"], cause["file"], cause["line"]) for cause in one["causes"]] for one in plan["components"]}
    assert causes == {
        "kubelet": [("kubelet-arg", f"{CONFIG}.d/tune.yaml", 3)],
        "kube-scheduler": [("kube-scheduler-arg", f"{CONFIG}.d/tune.yaml", 1)],
    }
    text = applied.podstage("plan", "--exit-code", status=3).stdout
    assert "  + --v=4\n" in text and "\033" not in text
    assert applied.snapshot() == before


@pytest.mark.parametrize(
    "path, text, cause",
    [
        ("/etc/rancher/rke2/registries.yaml", "configs: {r.test: {auth: {username: a, password: b}}}", "registry credentials"),
        ("/etc/default/rke2-server", "CONTAINERD_LOG_LEVEL=debug", "environment variables"),
        ("/etc/default/rke2-server", "CONTAINERD_GOGC=50", "environment variables"),
    ],
)
def test_a_restart_of_containerd_that_no_setting_causes_has_its_cause(applied, path, text, cause):
    applied.write(path, text)
    [containerd] = applied.report("plan")["components"]
    assert (containerd["name"], [one["text"] for one in containerd["causes"]]) == ("containerd", [cause])
    applied.podstage("apply")
    assert applied.report("history")[-1]["reason"] == cause


def test_a_worker_that_has_applied_nothing_is_known_by_its_unit(fresh):
    assert fresh.report("status")["role"] == "server"
    fresh.configure("server: https://10.0.0.2:9345\n", "join.yaml")
    fresh.write("/etc/systemd/system/multi-user.target.wants/podstage-agent.service", "")
    status = fresh.report("status")
    assert (status["role"], [pod["name"] for pod in status["pods"]]) == ("agent", ["kube-proxy"])


def test_the_api_server_restarts_with_etcd_and_comes_back_after_a_crash_in_between(applied):
    plan = applied.report("plan", "--etcd-arg=snapshot-count=5000")
    assert effects(plan) == {"etcd": "restart", "kube-apiserver": "restart"}
    assert plan["components"][1]["causes"][0]["text"] == "etcd restarts"

    parked = (applied.manifests / "kube-apiserver.yaml").rename(applied.data / "agent/kube-apiserver.yaml.parked")
    assert "nothing has changed" in applied.podstage("apply").stdout
    assert (applied.manifests / "kube-apiserver.yaml").exists() and not parked.exists()


def test_a_terminal_gets_colour(applied):
    ours, theirs = pty.openpty()
    subprocess.run(applied.command("plan", "--kube-scheduler-arg=v=4"), stdout=theirs, env=ENVIRONMENT, check=True)
    assert b"\033[32m  + --v=4\033[0m" in os.read(ours, 65536)


def test_another_file_and_another_release_can_be_previewed(applied):
    applied.write("/root/next.yaml", "node-name: one\nnode-ip: 10.0.0.1\ndisable-scheduler: true\n")
    assert effects(applied.report("plan", "--config", "/root/next.yaml")) == {"kube-scheduler": "stop"}
    plan = applied.report("plan", "--release", "v1.35.5+rke2r1")
    assert plan["runtime"]["to"].startswith("v1.35.5-rke2r1-")
    assert "docker.io/rancher/rke2-runtime:v1.35.5-rke2r1" in plan["missing_images"]


def test_a_changed_file_of_the_operators_is_named(applied):
    applied.write("/etc/audit.yaml", "kind: Policy\n")
    applied.configure("audit-policy-file: /etc/audit.yaml\n", "audit.yaml")
    applied.podstage("apply")
    applied.write("/etc/audit.yaml", "kind: Policy\nrules: []\n")
    (change,) = applied.report("plan")["components"]
    assert change["name"] == "kube-apiserver" and change["causes"][0]["text"] == "/etc/audit.yaml changed"
    applied.podstage("apply")
    assert applied.report("history")[-1]["reason"] == "/etc/audit.yaml"


def test_an_edited_manifest_is_drift(applied):
    manifest = applied.manifests / "kube-scheduler.yaml"
    manifest.write_text(manifest.read_text().replace("--profiling=false", "--profiling=true"))
    assert "kube-scheduler.yaml was edited" in applied.report("plan")["drift"][0]["problem"]
    assert applied.report("status")["changes"]["state"] == "applied"


def test_on_a_node_of_rke2s_a_plan_shows_the_change_and_the_steps_left(applied):
    shutil.rmtree(applied.data / "podstage")
    applied.configure("kube-scheduler-arg: [v=4]\n", "tune.yaml")
    plan = applied.report("plan")
    (scheduler,) = [one for one in plan["components"] if one["kind"] == "pod"]
    assert scheduler["causes"][0]["file"] == f"{CONFIG}.d/tune.yaml"
    assert "podstage-take-over" in plan["refusals"][0]["remedy"]


def test_status_is_one_table(applied):
    status = applied.report("status")
    assert (status["release"], status["release_source"], status["generation"]) == ("v1.34.10+rke2r1", "this build's default", 1)
    assert [(pod["written"], pod["running"], pod["healthy"]) for pod in status["pods"]] == [(True, False, False)] * 6
    rows = [line.split() for line in applied.podstage("status").stdout.splitlines()]
    assert ["etcd", "yes", "unknown", "unknown", status["pods"][0]["image"]] in rows
    assert status["snapshots"] == {"last": None, "failure": None, "overdue": False}


def test_adding_oidc_is_read_at_a_glance(applied):
    applied.write("/etc/site/oidc.crt", "")
    arguments = "issuer-url=https://login.example.org client-id=kubernetes username-claim=email groups-claim=groups ca-file=/etc/site/oidc.crt"
    applied.configure("kube-apiserver-arg:\n" + "".join(f"- oidc-{one}\n" for one in arguments.split()), "60-oidc.yaml")
    lines = applied.podstage("plan").stdout.splitlines()
    assert len(lines) < 25 and "1 to restart, for kube-apiserver-arg" in lines[0] and "60-oidc.yaml:2" in lines[1]
    assert {"  + --oidc-client-id=kubernetes", "  + mount /etc/site/oidc.crt, read-only"} <= set(lines)
    assert "FILE_HASH" not in "".join(lines) and "hostPath" in applied.podstage("plan", "--diff").stdout
