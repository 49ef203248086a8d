"""What would stop a program is found beforehand, and `config check`, `plan` and `doctor` agree on it."""

import pytest
import yaml

from support import archives
from support.doctor import PATIENT, complaints
from support.node import CONFIG, DATA
from support.pods import render

BASE = "node-name: one\npodstage-release: v1.34.3+rke2r1\n"
OWN = f"{CONFIG}.d/50.yaml"
REGISTRIES = "/etc/rancher/rke2/registries.yaml"
VARIABLES = "/etc/default/rke2-server"
CONTAINERD = f"{DATA}/agent/etc/containerd"
KUBELET = f"{DATA}/agent/etc/kubelet.conf.d"
HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
MIRROR = "mirrors:\n  quay.io:\n    endpoint: ['https://cache.test:8443']\nconfigs:\n"
DUAL = "cluster-cidr: 10.60.0.0/16,fd00:60::/56\nservice-cidr: 10.61.0.0/16,fd00:61::/112\n"


@pytest.fixture
def provisioned(node):
    node.configure(BASE)
    node.images.mkdir(parents=True)
    return node


def findings(node, *flags, status=0):
    problems = node.report("config", "check", *flags, status=status)["problems"]
    return [one for one in problems if one["severity"] != "note"]


def assert_all_three_find(node, severity, file, line, words):
    (found,) = findings(node, status=int(severity == "error"))
    assert (found["severity"], found["file"], found.get("line", 0)) == (severity, file, line)
    assert found["remedy"] and words in f"{found['problem']}; {found['remedy']}"
    planned = node.podstage("plan", status=int(severity == "error"))
    assert found["problem"] in planned.stdout + planned.stderr
    assert found["problem"] in complaints(node.report("doctor", *PATIENT, status=None))["config"]


@pytest.mark.parametrize("text, words", [
    ('kubelet-arg: max-pods="250"', "quotes around the value of max-pods are part of that value, so kubelet will not"),
    ("kube-apiserver-arg: audit-log-format='json'", "are part of that value"),
    ("kubelet-arg: max-pods=many", "not a whole number"),
    ("kube-apiserver-arg: event-ttl=1d", "a duration with a unit"),
    ("kube-scheduler-arg: profiling=no", "true or false"),
    ("kubelet-arg: eviction-hard=memory.available=1Gi", "memory.available<1Gi"),
    ("kube-apiserver-arg: feature-gates=EphemeralContainers=true", 'no feature gate "EphemeralContainers"'),
    ("kube-scheduler-arg: feature-gates=ValidatingAdmissionPolicy=true", "1.31 was the last"),
    ("kubelet-arg: feature-gates=SidecarContainers=false", "always true"),
    ("kubelet-arg: feature-gates=RotateKubeletServerCertificate", "Name=true"),
    ("kube-apiserver-arg: enable-admission-plugins=NodeRestriction,PodSecurityPolicy", "no admission plugin"),
    ("kube-apiserver-arg: disable-admission-plugins=LimitRange", "did you mean LimitRanger?"),
    ("etcd-arg: quota-backend-bytes=8Gi", "etcd will not start"),
    ("etcd-arg: quota-backend-byte=8", "did you mean quota-backend-bytes?"),
    ("node-label: site=Main Office", '"Main Office" of site is not valid'),
    ("node-label: a/b/c=d", "is not valid"),
    ("node-label: kubernetes.io/role=edge", "may not give itself"),
    ("kubelet-arg: node-labels=a=b c", "is not valid"),
    ("node-taint: a b=c:NoSchedule", "is not valid"),
    ("service-cidr: 10.42.128.0/20", "overlaps"),
    ("cluster-cidr: 10.0.0.0/8", "overlaps"),
    ("node-ip: 10.43.0.9", "is inside the range"),
    ("cluster-dns: 10.96.0.10", "outside service-cidr"),
    ("pod-security-admission-config-file: /etc/gone.yaml", "/etc/gone.yaml does not exist"),
    ("kube-apiserver-arg: oidc-ca-file=/etc/gone.pem", "kube-apiserver needs it"),
    ("kube-scheduler-arg: config=/in/s.yaml\nkube-scheduler-extra-mount: /out:/in", "/out/s.yaml does not exist"),
    ("resolv-conf: /etc/gone.conf", "the kubelet needs it"),
])
def test_a_setting_that_would_stop_a_program_is_a_warning(provisioned, text, words):
    provisioned.write(OWN, text)
    assert_all_three_find(provisioned, "warning", OWN, 1, words)


@pytest.mark.parametrize("severity, file, text, line, words", [
    ("error", OWN, DUAL + "node-ip: 192.0.2.10", 3, "no IPv6 address"),
    ("error", OWN, "cluster-cidr: 10.60.0.0/16,fd00:60::/56", 1, "differ in their IP families"),
    ("error", OWN, "cluster-cidr: fd00:60::/56\nservice-cidr: 10.61.0.0/16", 2, "differ in their IP families"),
    ("error", OWN, "default-runtime: nvidia", 1, "was not found"),
    ("error", OWN, "kubelet-arg: config=/etc/gone.yaml", 1, "does not exist"),
    ("error", f"{CONTAINERD}/config-v3.toml.tmpl", '{{ template "base" . }}\n[debug\n', 2, "not valid TOML"),
    ("error", f"{CONTAINERD}/config-v3.toml.d/a.toml", "\n\nversion = 1", 3, "of version 3"),
    ("warning", f"{KUBELET}/50.conf", "maxPods: 180", 1, "apiVersion is missing"),
    ("warning", f"{KUBELET}/50.conf", HEAD + "maxPods: '180'", 3, "a number, without quotes"),
    ("warning", f"{KUBELET}/50.conf", HEAD + "maxpods: 180", 3, "did you mean maxPods?"),
    ("warning", f"{KUBELET}/50.conf", HEAD + "syncFrequency: 60", 3, "a duration"),
    ("warning", f"{KUBELET}/50.conf", HEAD + "kubeReserved:\n  cpu: 1", 4, "in quotes"),
    ("warning", f"{KUBELET}/50.conf", HEAD + "featureGates:\n  Gone: true", 4, "no feature gate"),
    ("warning", f"{KUBELET}/50.conf", HEAD + "a: b: c", 3, "will not start"),
    ("warning", f"{KUBELET}/50.yaml", HEAD, 0, "does not end in .conf"),
    ("warning", REGISTRIES, MIRROR + "  quay.io: {tls: {insecure_skip_verify: true}}", 5, '"cache.test:8443"'),
    ("warning", REGISTRIES, MIRROR + "  cache.test: {auth: {username: a, password: b}}", 5, '"cache.test:8443"'),
    ("warning", REGISTRIES, "configs:\n  r.test:\n    tls: {ca_file: /gone.pem}", 3, "/gone.pem does not exist"),
    ("warning", VARIABLES, "CONTAINERD_HTTPS_PROXY=http://p:1\nCONTAINERD_NO_PROXY=.test", 2, "add 10.43.0.0/16"),
    ("warning", OWN, "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: []", 1, "a Kubernetes object"),
])
def test_a_fault_in_any_file_is_found(provisioned, severity, file, text, line, words):
    provisioned.write(file, text)
    assert_all_three_find(provisioned, severity, file, line, words)


@pytest.mark.parametrize("files", [
    {OWN: DUAL + "node-ip: 2001:db8::10,192.0.2.10\ncluster-dns: 169.254.20.10"},
    {OWN: "kube-apiserver-arg: ['feature-gates=kube:SidecarContainers=true, AllAlpha=false', audit-log-path=/var/log/a]"},
    {OWN: "kube-apiserver-arg: ['api-audiences=\"a,b\"', 'v=$(V)']\nkube-apiserver-extra-env: V=2"},
    {OWN: "node-label: [topology.kubernetes.io/zone=a, x.node.kubernetes.io/y=, example.org/A_b.c=0]"},
    {OWN: "audit-policy-file: /etc/written-if-missing.yaml"},
    {OWN: f"audit-policy-file: {CONFIG}.d/60.yaml", f"{CONFIG}.d/60.yaml": "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: []"},
    {REGISTRIES: MIRROR + "  quay.io: {auth: {username: a, password: b}}\n  cache.test:8443: {}"},
    {VARIABLES: "CONTAINERD_HTTPS_PROXY=http://p:1\nCONTAINERD_NO_PROXY=.test, 10.0.0.0/8"},
    {VARIABLES: "HTTPS_PROXY=http://p:1"},
    {f"{KUBELET}/50.conf": HEAD + "maxPods: 180\nfailSwapOn: no\nclusterDNS: [10.43.0.10]\nlogging: {verbosity: 2}"},
])
def test_what_works_gets_no_warning(provisioned, files):
    for path, text in files.items():
        provisioned.write(path, text)
    assert findings(provisioned, "--strict") == []


@pytest.mark.parametrize("text", [
    "pod-security-admission-config-file: /etc/gone.yaml", "kubelet-arg: config=/etc/gone.yaml", "default-runtime: nvidia", DUAL,
])
def test_away_from_a_node_what_only_a_node_has_does_not_fail_the_check(node, text):
    node.configure(BASE + text)
    assert findings(node, "--strict") == []


def test_a_release_beyond_the_tables_gets_no_false_warning(node):
    images = archives.release_names() | {"rke2-runtime": "rancher/rke2-runtime:v1.99.0-rke2r1"}
    images |= {"hardened-etcd": "rancher/hardened-etcd:v3.99.0-k3s1", "hardened-kubernetes": "rancher/hardened-kubernetes:v1.99.0-rke2r1"}
    archives.write_archive(node.images / "rke2-images.tar", [archives.image(name) for name in images.values()])
    node.write(f"{KUBELET}/50.conf", HEAD + "newField: 1\nfeatureGates: {New: true}")
    node.configure("podstage-release: v1.99.0+rke2r1\netcd-arg: new=1\n"
                   "kube-apiserver-arg: [new=1, feature-gates=New=true, enable-admission-plugins=New]")
    assert findings(node, "--strict") == []


def test_check_finds_a_setting_that_only_this_nodes_past_forbids(applied):
    applied.write(OWN, "podstage-release: v1.32.9+rke2r1")
    assert_all_three_find(applied, "error", OWN, 1, "is a downgrade")


@pytest.mark.parametrize("argument, value", [
    ("auto-compaction-retention=12", "12"),
    ("auto-compaction-retention=1h", "1h0m0s"),
    ("initial-cluster-token=true", "true"),
    ("grpc-keepalive-timeout=20s", 20_000_000_000),
    ("backend-batch-interval=100000", 100_000),
    ("cipher-suites=A,B", ["A", "B"]),
    ("cipher-suites=[A,B]", ["A", "B"]),
    ("enable-pprof=1", True),
    ("quota-backend-bytes=8589934592", 8589934592),
])
def test_each_etcd_value_has_the_type_of_its_field(fresh, argument, value):
    fresh.configure(yaml.safe_dump({"etcd-arg": [argument]}), "50.yaml")
    fresh.podstage("apply")
    written = yaml.safe_load((fresh.data / "server/db/etcd/config").read_text())[argument.partition("=")[0]]
    assert (written, type(written)) == (value, type(value))


def test_no_place_is_mounted_twice(node):
    node.write("/etc/audit.yaml", "kind: Policy")
    mounts = ["/srv/audit:/srv/audit/", "/etc/audit.yaml:/etc/audit.yaml", "/a:/x", "/b:/x"]
    node.configure(yaml.safe_dump({
        "audit-policy-file": "/etc/audit.yaml",
        "kube-apiserver-arg": ["audit-log-path=/srv/audit/api.log"],
        "kube-apiserver-extra-mount": mounts,
    }))
    found = render(node)["kube-apiserver"].mounts("")
    places = {destination.rstrip("/"): source for _, source, destination, *_ in found}
    assert len(places) == len(found)
    assert places.items() >= {"/srv/audit": "/srv/audit", "/etc/audit.yaml": "/etc/audit.yaml", "/x": "/b"}.items()


def test_doctor_has_the_eviction_threshold_that_the_kubelet_has(provisioned):
    provisioned.write("/etc/kubelet.yaml", HEAD + "evictionHard:\n  nodefs.available: 99.99%\n")
    provisioned.write(OWN, "kubelet-arg: config=/etc/kubelet.yaml")
    assert "/etc/kubelet.yaml:4: " in complaints(provisioned.report("doctor", *PATIENT, status=1))["disk"]
    provisioned.write(f"{KUBELET}/50.conf", HEAD + "evictionHard: {nodefs.available: 1Ki, imagefs.available: 1Ki}")
    assert complaints(provisioned.report("doctor", *PATIENT)) == {}
