"""Each of doctor's checks finds its fault, made for real. Those that need a kubelet or systemd are node tests."""

import fcntl
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from support import archives
from support.containerd import Containerd
from support.doctor import PATIENT, complaints, only_complaint
from support.node import CONFIG, DATA, Node
from support.system import run

RELEASE, NEXT, AFTER_NEXT = "v1.32.9+rke2r1", "v1.33.5+rke2r1", "v1.34.10+rke2r1"
ETCD = archives.release_names(RELEASE)["hardened-etcd"]
SETTINGS = "node-name: one\nkubelet-arg: ['eviction-hard=nodefs.available<1Mi,imagefs.available<1Mi']\n"
USER_DATA = "/var/lib/cloud/instance/user-data.txt"


@pytest.fixture(scope="module")
def original():
    with tempfile.TemporaryDirectory(prefix="podstage-") as folder:
        node = Node(folder)
        node.configure(SETTINGS)
        node.write("/etc/cni/net.d/10-bridge.conflist", "{}")
        archives.write_rke2_archive(node.images, RELEASE)
        node.podstage("apply", "--release", RELEASE)
        yield node


@pytest.fixture
def healthy(node, original):
    run("cp", "--archive", f"{original.root}/.", node.root)
    return node


@pytest.fixture
def stock(healthy):
    """The same files as RKE2 leaves them: without podstage's state, and with an absolute link."""
    shutil.rmtree(healthy.data / "podstage")
    [runtime] = healthy.data.glob("data/v*")
    (runtime / ".podstage.json").unlink()
    healthy.write(f"{DATA}/server/db/etcd/member/wal/0.wal", "")
    (healthy.data / "bin").unlink()
    (healthy.data / "bin").symlink_to(f"{DATA}/data/{runtime.name}/bin")
    healthy.write("/usr/local/bin/rke2", f"#!/bin/sh\necho 'rke2 version {RELEASE} (abc)'\n").chmod(0o755)
    return healthy


def examine(node, *flags, status=None):
    return node.report("doctor", *PATIENT, *flags, status=status)


def examine_after_mounting(node, script, *flags):
    """The mounts are in a namespace of their own, and `$1` is the node's root."""
    wrapper = ("unshare", "--mount", "sh", "-euc", script + '; shift; exec "$@"', "sh", node.root)
    return json.loads(run(*wrapper, *node.command("doctor", "--json", *PATIENT, *flags), status=None).stdout)


def check_named(report, name):
    return next(check for check in report["checks"] if check["name"] == name)


@pytest.mark.parametrize("kind", ["healthy", "stock"])
def test_a_healthy_node_gives_no_warning_and_is_not_written_to(request, kind):
    node = request.getfixturevalue(kind)
    with Containerd.of(node) as containerd:
        before = node.snapshot(), containerd.images()
        report = examine(node, status=0)
        assert (node.snapshot(), containerd.images()) == before
    assert complaints(report) == {} and report["status"] == "ok"
    skipped = {check["name"] for check in report["checks"] if check["status"] == "skipped"}
    assert skipped == {"services", "address", "inotify", "pods", "api", "node", "links", "selinux", "upgrade"}


def test_a_stock_worker_is_not_blamed_for_the_settings_that_it_got_from_its_server(stock):
    shutil.rmtree(stock.data / "server")
    for path in [*stock.manifests.iterdir(), *stock.images.glob("*.txt")]:
        path.unlink()
    [marker] = stock.data.glob("data/v*/.extracted")
    marker.write_text(marker.read_text().replace("index.docker.io", "registry.test:5000"))
    stock.configure("server: https://10.0.0.1:9345\n", "10.yaml")
    report = examine(stock, "--role", "agent")
    assert complaints(report) == {}
    [pause] = [fact for fact in check_named(report, "image-sources")["facts"] if fact.startswith("pause")]
    assert "registry.test:5000/rancher/mirrored-pause" in pause and "its server" in pause


def test_the_text_has_a_line_for_each_check_and_the_remedy_below_a_fault(healthy):
    shutil.copy(healthy.manifests / "etcd.yaml", healthy.manifests / "etcd.yaml\n\x1b[2J")
    lines = healthy.podstage("doctor", *PATIENT, status=1).stdout.splitlines()
    names = [check["name"] for check in examine(healthy)["checks"]]
    assert [line.split()[1] for line in lines if not line.startswith(" ")] == names
    [fault] = [number for number, line in enumerate(lines) if line.startswith("problem")]
    assert lines[fault + 1].split()[0] == "fix:" and "\x1b" not in lines[fault]


def test_faults_of_the_configuration_come_with_their_lines(healthy):
    healthy.configure("token: hunter2\nnode-lable: [a=b]\nwrite-kubeconfig-mode: wide\n", "10.yaml")
    healthy.write("/etc/rancher/rke2/registries.yaml", "configs:\n  r.test:\n    tls: {ca_file: /gone.pem}\nmirrors: 1\n")
    report = examine(healthy, status=1)
    said = only_complaint(report, "config", "problem")
    assert all(part in said for part in ("10.yaml:2", "10.yaml:3", "registries.yaml:4", "/gone.pem"))
    assert "hunter2" not in json.dumps(report)


def test_a_state_of_a_newer_format_is_a_problem(healthy):
    healthy.write(f"{DATA}/podstage/state.json", '{"format": 99}')
    assert "format" in only_complaint(examine(healthy, status=1), "state", "problem")


@pytest.mark.parametrize("files, cause", [
    ({}, "no configuration arrived"),
    ({"/run/cloud-init/disabled": ""}, "found no data source"),
    ({"/run/cloud-init/status.json": '{"v1": {"stage": "init"}}'}, "has not finished"),
    ({USER_DATA: "\n"}, "got no user data"),
    ({USER_DATA: "I2Nsb3VkLWNvbmZpZwo="}, "does not start with #cloud-config"),
    ({USER_DATA: "#cloud-config\npassword: hunter2\n  bad: [\n"}, "user-data.txt:3"),
    ({USER_DATA: "#cloud-config\npassword: hunter2\n"}, "wrote no configuration"),
    ({"/run/cloud-init/result.json": '{"v1": {"errors": ["write_files: token=hunter2"]}}'}, "write_files"),
])
def test_a_machine_that_came_up_and_did_nothing(node, files, cause):
    for path, text in files.items():
        node.write(path, text)
    said = complaints(examine(node, status=1))["boot"]
    assert cause in said and "hunter2" not in said


def test_a_configured_machine_that_has_yet_to_start_is_fine(node):
    node.configure(SETTINGS)
    assert complaints(examine(node, status=0)) == {}


def test_each_image_is_traced_to_its_release_or_setting(healthy):
    healthy.configure("etcd-image: r.test/etcd:v9\n", "10.yaml")
    report = examine(healthy)
    said = only_complaint(report, "image-sources", "warning")
    assert f"etcd runs index.docker.io/{ETCD}, not r.test/etcd:v9 from etcd-image ({CONFIG}.d/10.yaml:1)" in said
    healthy.configure("system-default-registry: mirror.test\n", "20.yaml")
    sources = {fact.split()[0]: fact for fact in check_named(examine(healthy), "image-sources")["facts"]}
    assert sources["etcd"].endswith(f"from etcd-image ({CONFIG}.d/10.yaml:1)")
    assert sources["pause"].endswith(f"from release {RELEASE} and system-default-registry ({CONFIG}.d/20.yaml:1)")


def test_a_stray_list_is_named_and_one_that_seems_to_choose_etcd_is_a_warning(healthy):
    (healthy.images / "hardened-etcd.txt").write_text(f"docker.io/{ETCD}\n")
    assert "hardened-etcd.txt" in check_named(examine(healthy), "image-lists")["summary"]
    (healthy.images / "hardened-etcd.txt").write_text("# Newer.\nrancher/hardened-etcd:v9\n")
    said = only_complaint(examine(healthy, status=0), "image-lists", "warning")
    assert all(part in said for part in ("hardened-etcd.txt:2", ETCD, "set etcd-image"))


@pytest.mark.parametrize("names_first", [True, False])
def test_two_archives_that_disagree_on_a_tag(healthy, names_first):
    name = archives.runtime_image(RELEASE).name
    other = archives.image(name, bytes(5_000_000))
    archives.write_archive(healthy.images / "00-rke2-runtime.tar.zst", [other], manifest_first=names_first)
    said = only_complaint(examine(healthy), "archives", "warning")
    assert all(part in said for part in ("00-rke2-runtime.tar.zst", "rke2-images.linux", name.partition(":")[2]))


def test_an_unreadable_archive(healthy):
    (healthy.images / "site.tar.zst").write_bytes(b"\x28\xb5\x2f\xfd" + random.Random(1).randbytes(999))
    assert "site.tar.zst" in only_complaint(examine(healthy), "archives", "problem")


def test_missing_and_unpinned_images(healthy):
    pause = "docker.io/" + archives.release_names(RELEASE)["mirrored-pause"]
    with Containerd.of(healthy) as containerd:
        containerd.ctr("images", "label", pause, "io.cri-containerd.pinned=")
        assert f"not pinned, so the kubelet may delete them: {pause}" in only_complaint(examine(healthy), "images", "warning")
        containerd.ctr("images", "rm", f"docker.io/{ETCD}")
        assert f"{ETCD} is missing from containerd; etcd needs it" in only_complaint(examine(healthy), "images", "problem")


def test_a_plugin_that_failed_to_load(healthy):
    broken = '[plugins."io.containerd.grpc.v1.cri".containerd]\ndefault_runtime_name = "absent"\n'
    with Containerd.of(healthy, extra_config=broken):
        said = complaints(examine(healthy, status=1))["containerd"]
    assert "cri failed to load" in said and "absent" in said


def test_a_containerd_that_hangs_does_not_hang_doctor(healthy):
    with Containerd.of(healthy) as containerd:
        containerd.process.send_signal(signal.SIGSTOP)
        try:
            hurried, patient = (healthy.report("doctor", "--timeout", limit, status=1) for limit in ("2", "25"))
        finally:
            containerd.process.send_signal(signal.SIGCONT)
    assert hurried["status"] == check_named(hurried, "containerd")["status"] == "unknown"
    assert "containerd hangs" in complaints(patient)["containerd"] and patient["status"] == "problem"


def test_a_check_that_is_stuck_in_the_kernel_is_left_behind(healthy):
    with open(archives.write_archive(healthy.images / "site.tar", [archives.image("site:1")])) as held:
        # Whoever opens a leased file waits for the holder, as for a dead file server.
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)  # Ignored, unlike SIGIO.
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        report = healthy.report("doctor", "--timeout", "4", status=1)
    assert "not done in time" in complaints(report)["archives"] and report["status"] == "unknown"
    assert check_named(report, "certificates")["status"] == "ok"


@pytest.mark.parametrize("kind, damage, cause", [
    ("healthy", lambda path: path.write_text(path.read_text().upper()), "bin/runc has changed"),
    ("healthy", Path.unlink, "bin/runc is missing"),
    ("stock", lambda path: path.write_text(""), "bin/runc is missing or empty"),
    ("stock", lambda path: path.chmod(0o644), "bin/runc is not executable"),
])
def test_a_damaged_runtime(request, kind, damage, cause):
    node = request.getfixturevalue(kind)
    damage(*node.data.glob("data/v*/bin/runc"))
    assert cause in only_complaint(examine(node), "runtime", "problem")


def test_settings_that_cannot_be_checked_whole_are_unknown(healthy):
    (containerd,) = healthy.data.glob("data/v*/bin/containerd")
    containerd.write_text("#!/bin/sh\nexit 3\n")
    check = check_named(examine(healthy, status=1), "config")
    assert check["status"] == "unknown" and "cannot tell containerd's version" in json.dumps(check)


def test_a_noexec_mount(healthy):
    report = examine_after_mounting(healthy, f'mount --bind -o noexec "$1{DATA}" "$1{DATA}"')
    assert "mounted noexec" in only_complaint(report, "noexec", "problem")


INOTIFY_HOG = """
import ctypes, itertools, os, resource, sys
user, noun = sys.argv[1:]
instances = int(open("/proc/sys/fs/inotify/max_user_instances").read())
resource.setrlimit(resource.RLIMIT_NOFILE, (instances + 10, instances + 10))
paths = [os.path.join(folder, name) for folder, _, names in os.walk(b"/usr/lib") for name in names]
libc = ctypes.CDLL(None)
libc.prctl(15, b"hog")  # PR_SET_NAME
os.setuid(int(user))
opened = itertools.takewhile(lambda descriptor: descriptor >= 0, iter(libc.inotify_init, None))
if noun == "instances":
    count = len(list(opened))
else:
    batches = (len({libc.inotify_add_watch(descriptor, path, 0x400) for path in paths} - {-1}) for descriptor in opened)
    count = sum(itertools.takewhile(bool, batches))
print(count, flush=True)
sys.stdin.read()
"""


def test_a_user_that_has_used_up_an_inotify_limit(healthy):
    """One test for both limits, as tests that run side by side would see each other's hog."""
    show_proc = 'mkdir -p "$1/proc"; mount --rbind /proc "$1/proc"'
    user = str(2_000_000 + os.getpid())  # The limit is for each user, so nobody else runs short.
    for noun in ("instances", "watches"):
        command = [sys.executable, "-c", INOTIFY_HOG, user, noun]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hog:
            count = int(hog.stdout.readline())
            said = only_complaint(examine_after_mounting(healthy, show_proc), "inotify", "problem")
        for part in (f"user {user} has {count} of {count} inotify {noun}", f"hog has {count} in 1 process",
                     "fs.inotify.max_user_instances=8192", "fs.inotify.max_user_watches=524288"):
            assert part in said
        assert check_named(examine_after_mounting(healthy, show_proc), "inotify")["status"] == "ok"


@pytest.mark.parametrize("setting", ["node-name: two", "kubelet-arg+: [hostname-override=two]"])
def test_a_node_that_is_not_allowed_to_modify_itself(healthy, setting):
    healthy.configure(setting, "10.yaml")
    said = complaints(examine(healthy, status=1))["node-name"]
    assert 'node "one" is not allowed to modify node "two"' in said and "10.yaml:1" in said


@pytest.mark.parametrize("days, status, cause", [(10, "warning", "expires in 9 days"), (-1, "problem", "expired at")])
def test_a_certificate_near_its_end(healthy, days, status, cause):
    certificate, tls = healthy.data / "agent/client-kubelet.crt", healthy.data / "server/tls"
    subject = ("-subj", "/CN=system:node:one", "-key", certificate.with_suffix(".key"))
    signer = ("-CA", tls / "client-ca.crt", "-CAkey", tls / "client-ca.key")
    request = run("openssl", "req", "-new", *subject).stdout
    run("openssl", "x509", "-req", *signer, "-days", days, "-out", certificate, input=request)
    assert f"client-kubelet.crt: it {cause}" in only_complaint(examine(healthy), "certificates", status)


def test_a_certificate_authority_near_its_end(healthy):
    certificate = healthy.data / "server/tls/client-ca.crt"
    certificate.write_text(run("openssl", "x509", "-in", certificate, "-key", certificate.with_suffix(".key"), "-days", 30).stdout)
    said = only_complaint(examine(healthy), "certificates", "warning")
    assert "client-ca.crt: it expires in 29 days" in said and "nothing renews it" in said


@pytest.mark.parametrize("copy", ["etcd.yaml.bak", "a.yml"])
def test_a_backup_that_defines_the_same_pod(healthy, copy):
    for name in (copy, ".etcd.yaml.swp"):
        shutil.copy(healthy.manifests / "etcd.yaml", healthy.manifests / name)
    said = only_complaint(examine(healthy), "manifests", "problem")
    assert f"{copy}: it defines the same pod as etcd.yaml" in said and ".swp" not in said


def test_a_manifest_that_was_moved_away(healthy):
    (healthy.manifests / "kube-scheduler.yaml").unlink()
    assert "kube-scheduler has no manifest" in only_complaint(examine(healthy), "pods", "warning")


def test_without_containerd_a_restarting_pod_is_found_by_its_logs(healthy):
    uid = yaml.safe_load((healthy.manifests / "etcd.yaml").read_text())["metadata"]["uid"]
    lines = ("opening", "--token=hunter2", "no space left")
    log = "".join(f"2026-01-01T00:00:00Z stderr F {line}\n" for line in lines)
    for restarts in (9, 10):
        healthy.write(f"/var/log/pods/kube-system_etcd-one_{uid}/etcd/{restarts}.log", log)
    said = only_complaint(examine(healthy), "pods", "warning")
    assert "etcd has had 10 restarts" in said and "no space left" in said and "hunter2" not in said


def test_no_cni(healthy):
    (healthy / "/etc/cni/net.d/10-bridge.conflist").unlink()
    assert "no CNI is configured in /etc/cni/net.d" in only_complaint(examine(healthy, status=0), "cni", "warning")


def test_an_eviction_threshold_above_the_free_space(healthy):
    healthy.configure("kubelet-arg: [eviction-hard=nodefs.available<900Ti]\n", "10.yaml")
    said = complaints(examine(healthy, status=1))["disk"]
    assert "less than the eviction threshold" in said and "10.yaml:1" in said


@pytest.mark.parametrize("kind", ["healthy", "stock"])
def test_an_upgrade_needs_its_images_and_may_not_skip_a_minor(request, kind):
    node = request.getfixturevalue(kind)
    said = only_complaint(examine(node, "--release", NEXT, status=1), "upgrade", "problem")
    assert archives.release_names(NEXT)["hardened-kubernetes"] in said and "skips" not in said
    assert "upgrade to a v1.33 release first" in only_complaint(examine(node, "--release", AFTER_NEXT), "upgrade", "problem")
    assert "downgrade" in only_complaint(examine(node, "--release", "v1.31.13+rke2r1"), "upgrade", "problem")
    archives.write_rke2_archive(node.images, NEXT, name="next.tar.zst")
    report = examine(node, "--release", NEXT, status=0)
    assert check_named(report, "upgrade")["summary"].startswith(f"{RELEASE} to {NEXT} can go ahead")


def test_an_upgrade_needs_room(healthy):
    archives.write_rke2_archive(healthy.images, NEXT, name="next.tar")
    small = f'mount -t tmpfs -o size=2m none "$1{DATA}/agent/containerd"'
    assert "the new images need about" in complaints(examine_after_mounting(healthy, small, "--release", NEXT))["upgrade"]


def test_a_timeout_that_is_no_number_is_bad_usage(node):
    assert "--timeout" in node.podstage("doctor", "--timeout", "soon", status=2).stderr


def test_a_wrong_selinux_label_is_named_with_its_remedy(fresh):
    fresh.write("/sys/fs/selinux/enforce", "1")
    os.setxattr(fresh.data, "security.selinux", b"system_u:object_r:var_lib_t:s0")
    said = fresh.podstage("doctor", status=1).stdout
    assert all(words in said for words in ("`selinux: true`", "needs container_var_lib_t", "restorecon -R /var/lib/rancher/rke2"))
