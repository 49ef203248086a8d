"""`config check`: the mistakes that operators make, and files as people save them."""

import os

import pytest

from support.limits import PAST_A_LIMIT
from support.node import CONFIG, DATA
from support.system import PODSTAGE, run


def problems(node, *arguments, status=0):
    report = node.report("config", "check", *arguments, status=status)
    return [problem for problem in report["problems"] if problem["severity"] != "note"]


def assert_one(found, severity, file, line, words):
    (problem,) = found
    assert (problem["severity"], problem["file"], problem.get("line", 0)) == (severity, file, line)
    assert problem["remedy"] and words in f"{problem['problem']}; {problem['remedy']}"


@pytest.mark.parametrize(
    "text, line, words",
    [
        ("kubelet_arg: [v=1]", 1, "did you mean kubelet-arg?"),
        ("Node-Name: a", 1, "did you mean node-name?"),
        ("tls-sans+: [a]", 1, "did you mean tls-san?"),
        ("cluster-init: true", 1, "only K3s"),
        ("v: 1\nv: 2", 2, "twice in this file"),
        ("kubelet-arg:\n- max-pods: 250", 2, 'write - "max-pods=250"'),
        ("kubelet-arg:\n- --max-pods 250", 2, "write max-pods=250"),
        ("kubelet-arg:\n- fail-swap-on\n- v=2", 2, "write fail-swap-on=true"),
        ("kubelet-arg:\n- v=2\n  - max-pods=250", 2, "looks like several"),
        ("kubelet-arg: --v=2 --max-pods=250", 1, "looks like several"),
        ("kubelet-arg:\n- provider-id=$(cat /id)", 2, "nothing will expand"),
        ("tls-san: [a, '${VIP}']", 1, "nothing will expand"),
        ("tls-san: '{{ api_name }}'", 1, "nothing will expand"),
        ("tls-san:\n  -a\n  -b", 2, "looks like several"),
        ("token: “abc”", 1, "curly quotes"),
        ("token: !abc", 1, "put that in quotes"),
        ("log: /var/log/rke2.log", 1, "kube-proxy will not start"),
        ("node-name: a\nkubelet-arg: hostname-override=b", 2, "cannot register"),
        ("node-name: a\nkube-proxy-arg: hostname-override=b", 2, "cannot register"),
        ("kube-scheduler-arg: leader-elec=false", 1, "did you mean leader-elect?"),
        ("control-plane-resource-limits: etcd-cpus=1", 1, "did you mean etcd-cpu?"),
        ("control-plane-resource-limits: etcd-memory=1GB", 1, "not a quantity"),
        ("etcd-extra-mount: /a:/b:ro:Directory", 1, "read-write"),
        ("etcd-extra-env: NAME", 1, "NAME=value"),
        ("token-file: /missing", 1, "No such file"),
        ("node-label: node-role.kubernetes.io/worker=true", 1, "refuses to start"),
    ],
)
def test_what_rke2_would_start_with_is_a_warning(node, text, line, words):
    node.configure(text)
    assert_one(problems(node), "warning", CONFIG, line, words)


@pytest.mark.parametrize(
    "text, line, words",
    [
        ("v: 1\nnode-ip: 192.0.2.300", 2, "not an IP address"),
        ("node-ip: 192.0.2.1, ::1", 1, "space"),
        ("cluster-cidr: 10.42.0.0", 1, "not an address range"),
        ('selinux: "yes"', 1, "true or false"),
        ("etcd-s3-timeout: 30", 1, "a duration with a unit"),
        ("profile: cis-1.23", 1, "one of cis, etcd"),
        ("profile: cis\nprotect-kernel-defaults: false", 2, "cannot be false"),
        ("cni: [canal, multus]", 1, "after multus"),
        ("token+: a\nt+: []", 2, "alias"),
        ("--token: a", 1, "dashes"),
        ("cloud-provider-config: /cloud.conf", 1, "needs cloud-provider-name"),
        ("kube-apiserver-arg: tls-min-version=TLS12", 1, "VersionTLS12"),
        ("etcd-image: Etcd:3", 1, "not an image reference"),
        ("system-default-registry: https://example.com", 1, "without https://"),
        ("control-plane-probe-configuration: etcd-liveness-period-seconds=5s", 1, "whole number"),
        ("tls-san:\n  name: a", 2, "text is expected here, but this is a map"),
        ("podstage-release: v1.34.99+rke2r1", 1, "the nearest is"),
        ("token=abc", 1, "key: value"),
        ("node-name:a\nv: 1", 1, "no space after its colon"),
        ("tls-san:\n- *.example.com", 2, "put it in quotes"),
        ("bind-address: ::", 1, "put it in quotes"),
        ('cni: ""', 1, "empty"),
        ('v: 1\ntoken: "abc\n', 2, "never closed"),
        ("tls-san:\n\t- a", 2, "not tabs"),
        ("node-name: {{ name }}", 1, "template"),
        ("```yaml\nv: 1\n```", 1, "Markdown"),
        ("v: 1\nnode-name:\u00a0a\nselinux: true", 2, "no-break space"),
        ("node-name:\u00a0a", 1, "no-break space"),
        (b"v: 1\nnode-name: caf\xe9", 2, "UTF-8"),
    ],
)
def test_what_cannot_run_is_an_error(node, text, line, words):
    node.configure(text)
    assert_one(problems(node, status=1), "error", CONFIG, line, words)


@pytest.mark.parametrize(
    "earlier, name, text, line, words",
    [
        ("node-name: a", "1.yaml", "v: 1\nnode-name: b", 2, f'shadows the value "a" from {CONFIG}:1'),
        ("tls-san: [a]", "1.yaml", "tls-san: [b]", 1, "write `tls-san+:`"),
        ("tls-san: [a]", "50-rancher.yaml", '{"tls-san": ["b"]}', 1, "a drop-in that sorts after it"),
        ("", "1.yaml", "\n", 0, "use `cat <<EOF`"),
        ("", "1.conf", "v: 1", 0, "ignored for its suffix"),
    ],
)
def test_a_drop_in_that_loses_something_is_a_warning(node, earlier, name, text, line, words):
    node.configure(earlier)
    node.configure(text, name)
    assert_one(problems(node), "warning", f"{CONFIG}.d/{name}", line, words)


def test_wiping_ranchers_list_names_rancher(node):
    node.configure('{"node-label": ["cattle.io/os=linux"]}', "50-rancher.yaml")
    node.configure("node-label: [a=b]", "60-mine.yaml")
    assert_one(problems(node), "warning", f"{CONFIG}.d/60-mine.yaml", 1, "which Rancher manages")


def test_a_dangling_drop_in_is_an_error(node):
    node.configure("v: 1", "1.yaml").with_name("2.yaml").symlink_to("gone")
    assert_one(problems(node, status=1), "error", f"{CONFIG}.d/2.yaml", 0, "broken link")


def test_flags_are_those_of_the_release(node):
    node.configure("kube-apiserver-arg: cloud-provider=external")
    assert problems(node, "--release", "v1.32.1+rke2r1") == []
    assert_one(problems(node, "--release", "v1.33.4+rke2r1"), "warning", CONFIG, 1, "1.32 was the last")
    assert_one(problems(node, "--release", "v1.36.0+rke2r1"), "warning", CONFIG, 1, "1.32 was the last")


def test_one_run_reports_all_files_in_order(node):
    node.configure("v: x\nnodename: a")
    node.configure("a: [", "1.yaml")
    node.configure("node-ip: x", "2.yaml")
    node.write("/etc/rancher/rke2/registries.yaml", "mirrors: 5")
    found = [(problem["file"].rpartition("/")[2], problem["line"]) for problem in problems(node, status=1)]
    assert found == [("config.yaml", 1), ("config.yaml", 2), ("1.yaml", 1), ("2.yaml", 1), ("registries.yaml", 1)]


def test_strict_fails_on_warnings_but_not_on_notes(node):
    node.configure("embedded-registry: true")
    assert f"{CONFIG}:1: note: embedded-registry: this key has no effect" in node.podstage("config", "check", "--strict").stdout
    node.configure("nodename: a")
    assert "0 errors, 1 warning in 1 file" in node.podstage("config", "check", "--strict", status=1).stdout


CLEAN = "node-name: a\nkubelet-arg:\n- max-pods=250\nselinux: true\n"
SAVED = {
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "indented": "".join(f"    {line}\n" for line in CLEAN.splitlines()),
    "indented after a mark": "\ufeff" + "".join(f"  {line}\r\n" for line in CLEAN.splitlines()),
    "trailing blanks": CLEAN.replace("\n", " \t\n"),
    "trailing no-break space": CLEAN.replace(": a", ": a\u00a0"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n  \n\n"),
    "no final newline": CLEAN.rstrip(),
    "document marks": f"---\n{CLEAN}...\n",
    "a scalar for a list": CLEAN.replace("\n-", ""),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them_read_like_clean_ones(node, way):
    node.configure(SAVED[way])
    assert node.report("config", "show") == {"node-name": "a", "kubelet-arg": ["max-pods=250"], "selinux": True}
    assert problems(node) == []


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(node, limit):
    node.configure(PAST_A_LIMIT[limit])
    (problem,) = problems(node, status=1)
    assert problem["file"] == CONFIG and "limit of" in problem["problem"]


def test_check_and_render_need_no_root_rights(node, scratch):
    node.configure("token-file: /root/token")
    node.write("/root/token", "secret").parent.chmod(0o700)
    for private in ("podstage/state.json", "server/tls/server-ca.crt", "agent/pod-manifests/etcd.yaml"):
        node.write(f"{DATA}/{private}", "for root only").parent.chmod(0o700)
    scratch.chmod(0o777)
    with PODSTAGE.open("rb") as program:  # The user may not be able to reach the build folder.
        as_nobody = {"executable": f"/proc/self/fd/{program.fileno()}", "pass_fds": [program.fileno()], "user": 65534}
        run(*node.command("config", "check", "--strict"), **as_nobody)
        run(*node.command("render", "--out", scratch / "out"), **as_nobody)
    assert len(os.listdir(scratch / "out/pod-manifests")) == 6
