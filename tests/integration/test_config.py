"""How files, flags and variables merge, as `config show` and `config explain` report it."""

import pytest
import yaml

from support.node import CONFIG


def show(node, *arguments, **options):
    return node.report("config", "show", *arguments, **options)


def test_drop_ins_follow_the_main_file_in_byte_order(node):
    node.configure("tls-san: main")
    for name in ("9.yaml", "10.yaml", "a.yml", "B.YAML", ".hidden.yaml", "c.json", "folder.yaml/d.yaml"):
        node.configure(f"tls-san+: {name}", name)
    assert show(node) == {"tls-san": ["main", ".hidden.yaml", "10.yaml", "9.yaml", "B.YAML", "a.yml"]}


@pytest.mark.parametrize(
    "first, second, merged",
    [
        ("tls-san: [a]", "tls-san: [b]", {"tls-san": ["b"]}),
        ("tls-san: a", "tls-san+: [a, 5]", {"tls-san": ["a", "a", "5"]}),
        ("tls-san: a", "tls-san+:", {"tls-san": ["a"]}),
        ("tls-san: a", "tls-san: []", {}),
        ("tls-san+: a\ntls-san+: b\ntls-san: c", "tls-san+: d", {"tls-san": ["c", "d"]}),
        ("node-name: a", "node-name+: b", {"node-name": "b"}),
        ("node-name: a", "node-name: []", {}),
        ("node-name: a", "node-name:", {"node-name": ""}),
        ("debug: true", "debug+: off", {"debug": False}),
        ("v: 1", "v+: 0x10", {"v": "16"}),
        ("etcd-s3-timeout: 1m", "etcd-s3-timeout+: 1h30m", {"etcd-s3-timeout": "1h30m"}),
        ("tls-san: a", '{\n\t"tls-san+": ["b"],\n\t"selinux": true\n}', {"tls-san": ["a", "b"], "selinux": True}),
        ("d: /data", "i: 192.0.2.1", {"data-dir": "/data", "node-ip": ["192.0.2.1"]}),
        ("tls-san: &names [a]\nnode-internal-dns: *names", "", {"tls-san": ["a"], "node-internal-dns": ["a"]}),
    ],
)
def test_a_later_file_replaces_or_appends(node, first, second, merged):
    node.configure(first)
    node.configure(second, "later.yaml")
    assert show(node) == merged


def test_flags_beat_files_and_files_beat_variables(node):
    variables = {"RKE2_NODE_NAME": "variable", "RKE2_CNI": "cilium", "RKE2_SELINUX": "1"}
    assert show(node, env=variables) == {"node-name": "variable", "cni": ["cilium"], "selinux": True}
    node.configure("node-name: file\ncni+: multus\nselinux: no")
    flags = ("--cni", "calico", "-node-name=flag")
    assert show(node, *flags, env=variables) == {"node-name": "flag", "cni": ["multus", "calico"], "selinux": False}
    node.configure("node-name: []\ncni: []", "undo.yaml")
    assert show(node, env=variables) == {"node-name": "variable", "cni": ["cilium"], "selinux": False}


def test_the_variable_for_the_main_file_beats_the_flag(node):
    node.write("/flag.yaml.d/1.yaml", "node-name: flag")
    node.write("/variable.yaml", "node-name: variable")
    assert show(node, "-c", "/flag.yaml") == {"node-name": "flag"}
    assert show(node, "-c", "/flag.yaml", env={"RKE2_CONFIG_FILE": "/variable.yaml"}) == {"node-name": "variable"}


def test_an_agent_ignores_a_servers_keys(node):
    node.configure("server: https://192.0.2.1:9345\ncluster-cidr: nonsense")
    assert show(node, "--role", "agent") == {"server": "https://192.0.2.1:9345"}


@pytest.mark.parametrize("typed, rke2_reads", [("0644", "420"), ("1.10", "1.1"), ("no", "false"), ("1e6", "1e+06")])
def test_text_stays_as_typed_with_a_warning(node, typed, rke2_reads):
    node.configure(f"snapshotter: {typed}")
    assert show(node) == {"snapshotter": typed}
    assert f"unquoted {typed} as {rke2_reads}" in node.podstage("config", "show").stderr


def test_merge_keys_and_later_documents_count(node):
    node.configure("<<: {node-name: merged, v: 1}\nv: 2\n---\nselinux: true")
    assert show(node) == {"node-name": "merged", "v": "2", "selinux": True}


def test_secrets_are_shown_only_on_request(node):
    node.configure(
        "token: hunter2\nagent-token: 0777\ndatastore-endpoint: postgres://me:hunter2@db/k\n"
        "etcd-extra-env: [DB_PASSWORD=hunter2]\nkube-apiserver-arg: [--oidc-client-secret hunter2]\n"
    )
    node.configure("token: hunter2b", "later.yaml")
    explanations = [("explain", key) for key in ("token", "datastore-endpoint", "kube-apiserver-arg")]
    for command in [("show",), ("show", "--json"), ("check",), *explanations]:
        done = node.podstage("config", *command)
        assert "hunter2" not in done.stdout + done.stderr and "0777" not in done.stdout + done.stderr
    assert show(node, "--show-secrets")["token"] == "hunter2b"


def test_the_plain_report_is_a_file_with_the_same_meaning(node):
    node.configure('node-name: "no"\nv: 2\nselinux: true\nnode-label: ["a=b # c", "d=e: f"]')
    before, text = show(node), node.podstage("config", "show").stdout
    assert f"selinux: true  # {CONFIG}:3" in text and yaml.safe_load(text)["node-name"] == "no"
    node.configure(text)
    assert show(node) == before


def test_explain_traces_a_list_to_its_arguments(node):
    node.configure("kube-scheduler-arg: [v=1]")
    node.configure("kube-scheduler-arg:\n- v=2", "1.yaml")
    node.configure("kube-scheduler-arg+: [profiling=true]", "2.yaml")
    report = node.report("config", "explain", "kube-scheduler-arg", "--kube-scheduler-arg", "v+=3")
    assert [(step["origin"], step["action"], step["value"], step.get("replaced_by")) for step in report["history"]] == [
        ({"file": CONFIG, "line": 1}, "sets", "v=1", {"file": f"{CONFIG}.d/1.yaml", "line": 1}),
        ({"file": f"{CONFIG}.d/1.yaml", "line": 2}, "sets", "v=2", None),
        ({"file": f"{CONFIG}.d/2.yaml", "line": 1}, "appends", "profiling=true", None),
        ({"file": "--kube-scheduler-arg"}, "appends", "v+=3", None),
    ]
    assert [each["argument"] for each in report["arguments"]] == ["--profiling=true", "--v=2", "--v=3"]


def test_explain_shows_a_variable_that_comes_back(node):
    node.configure("node-name: file")
    node.configure("node-name: []", "undo.yaml")
    lines = node.podstage("config", "explain", "node-name", env={"RKE2_NODE_NAME": "Variable"}).stdout.splitlines()
    words = [line.split() for line in lines]
    assert ["$RKE2_NODE_NAME", "sets", "Variable"] in words
    assert [f"{CONFIG}:1", "sets", "file", "replaced", "by", f"{CONFIG}.d/undo.yaml:1"] in words
    assert ["kube-proxy", "--hostname-override=variable"] in words


def test_explain_suggests_a_key(node):
    assert "did you mean node-name?" in node.podstage("config", "explain", "nodename", status=2).stderr


def test_show_prints_what_it_could_read_beside_the_errors(node):
    node.configure("node-name: kept\n")
    node.configure("a: [\n", "10-broken.yaml")
    done = node.podstage("config", "show", status=1)
    assert "node-name: kept" in done.stdout and "10-broken.yaml" in done.stderr
