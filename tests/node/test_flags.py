"""Kubernetes' own programs judge what podstage renders, and its table of their flags."""

import json
import random

import pytest
import yaml

from support import kubernetes
from support.node import Node
from support.pods import awkward_texts, render
from support.system import run
from tools import program_names

# RKE2's cloud controller is its own program, and etcd takes a file.
PROGRAMS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"]


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path / "node")


@pytest.mark.parametrize(
    "config", ["", "profile: cis\nv: 2\nnode-ip: 2001:db8::1\ndisable-etcd: true\ncloud-provider-name: external"]
)
@pytest.mark.parametrize("minor", kubernetes.RELEASES)
def test_each_program_parses_its_arguments(node, minor, config):
    node.configure(config)
    pods = render(node, "--release", kubernetes.RELEASES[minor])
    for name in PROGRAMS:
        # --help is looked at only after every flag's name and value has been parsed.
        run(kubernetes.binaries(minor) / name, *pods[name].args, "--help")


@pytest.mark.parametrize("name", PROGRAMS)
def test_that_way_of_asking_refuses_a_bad_name_or_value(name):
    for flag in ("--no-such-flag=1", "--v=loud"):
        assert run(kubernetes.binaries() / name, flag, "--help", status=None).returncode != 0


@pytest.mark.parametrize("minor", kubernetes.RELEASES)
def test_the_table_has_each_flag_that_a_program_takes_and_no_other(minor):
    rows = [line.split("\t") for line in program_names.TABLE.read_text().splitlines()]
    for name in program_names.KUBERNETES_PROGRAMS:
        table = {row[2]: row[3] for row in rows if row[:2] == [name, "flag"] and row[4] <= minor <= row[5]}
        program = kubernetes.binaries(minor) / name
        listed = program_names.listed_flags(program)
        assert listed and listed.items() <= table.items()
        assert [flag for flag in table.keys() - listed.keys() if not program_names.takes(program, flag)] == []


VALUES = ["", "5", "-5", "0x10", "1_000", "3000000000", "1.5", "1e3", "5s", "5 s", "1d", "1Gi", "1GB", "true", "F", "yes"]
VALUES += ['"5"', "'true'", "10.0.0.1", "10.0.0", "a=b,c=d", "a<b", "a=b,c"]


@pytest.mark.parametrize("flag", [
    "max-pods", "max-open-files", "sync-frequency", "fail-swap-on", "address", "kube-reserved", "eviction-hard",
    "log-text-info-buffer-size", "v",
])
def test_a_value_gets_a_warning_just_if_the_program_refuses_it(node, flag):
    node.configure(yaml.safe_dump({"kubelet-arg": [f"{flag}={value}" for value in VALUES]}))
    problems = node.report("config", "check", "--release", kubernetes.RELEASES["1.34"])["problems"]
    warned = [VALUES[problem["line"] - 2] for problem in problems if "will not start" in problem["problem"]]
    kubelet = kubernetes.binaries() / "kubelet"
    assert warned == [value for value in VALUES if run(kubelet, f"--{flag}={value}", "--help", status=None).returncode]


def test_kubernetes_reads_any_text_back_as_itself(node):
    texts = awkward_texts(random.Random(1), 1000)
    node.configure(yaml.safe_dump({"kube-proxy-extra-env": [f"NAME={text}" for text in texts]}))
    manifest = render(node, "--role", "agent")["kube-proxy"].path
    read = run(kubernetes.binaries() / "kubectl", "label", "--local", "--filename", manifest, "a=b", "--output=json")
    (container,) = json.loads(read.stdout)["spec"]["containers"]
    assert [variable.get("value", "") for variable in container["env"][1:]] == texts
