"""A kill, a full disk and a disk error at each system call that changes a file. FULL_SWEEP=1 takes all, not a sample."""

import errno
import hashlib
import json
import os
import random
import re
import signal
import ssl
import stat
from pathlib import Path

import pytest

from support import archives
from support.containerd import Containerd
from support.faults import KILL, watch_calls
from support.node import DATA
from support.system import run

OLD, NEW = "v1.33.5+rke2r1", "v1.34.3+rke2r1"
SAMPLE = 4
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
# Keys are drawn anew in each run, and so is all that depends on them.
DRAWN = [
    (rb"-----BEGIN ([A-Z ]+)-----[^-]+-----END \1-----", rb"\1"),
    (rb"(-data: ).+", rb"\1"),
    (rb'("secret": ?|"time": |"stamp": )("[^"]+"|\[[^]]+]|{[^}]+})', rb"\1"),
    (rb"(?m)^[^,\n]+(,(?:node|server),)", rb"\1"),
    (rb"\bone-[0-9a-f]{8}\b", b"member"),
    (rb"[0-9a-f]{32,}\b|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", b"hash"),
    (rb'"hash"', b"hash"),  # One that starts with a digit is quoted.
]


def describe(path):
    if path.is_symlink():
        return os.readlink(path)
    content = b"" if path.is_dir() else path.read_bytes()
    if path.suffix != ".zst":
        for pattern, stand_in in DRAWN:
            content = re.sub(pattern, stand_in, content)
    return stat.filemode(path.stat().st_mode), content if len(content) < 50_000 else len(content)


def files_of(node):
    """All but /run, a measurement, and containerd's own, which only containerd can judge."""
    found, foreign = {}, (node / "/run", node.data / "agent/containerd")
    for folder, folders, names in os.walk(node.root):
        folders[:] = [name for name in folders if Path(folder, name) not in foreign]
        found |= {Path(folder, name).relative_to(node.root): describe(Path(folder, name)) for name in folders + names}
    found.pop(Path(DATA[1:], "podstage/last-import.json"), None)
    return found


def assert_whole(node, before, after):
    """Each file that a reader knows by name is the old one or the new one."""
    now = files_of(node)
    for path, found in now.items():
        if path.parts[4:5] == ("podstage",):  # Its records pass through states of their own.
            assert path.suffix != ".json" or json.loads((node / path).read_text())
        elif path in after or path in before:
            assert found in (before.get(path), after.get(path)), path
        else:
            assert path.parent.name != "pod-manifests", path
    if (link := node.data / "bin").is_symlink():
        runtime = link.resolve().parent.relative_to(node.root)
        wanted = {path for path in before | after if path.is_relative_to(runtime)}
        assert wanted and wanted <= now.keys()
    for blob in (node.data / "agent/containerd").glob("*content*/blobs/sha256/*"):
        assert hashlib.sha256(blob.read_bytes()).hexdigest() == blob.name


def lasting_secrets(node):
    patterns = ("tls/**/*-ca.*", "tls/service.key", "cred/passwd", "cred/encryption-config.json", "db/etcd/name")
    return {path: path.read_bytes() for pattern in patterns for path in node.data.glob(f"server/{pattern}") if path.name[0] != "."}


def assert_recovers(node, after):
    kept = lasting_secrets(node)
    node.podstage("apply")
    assert kept.items() <= lasting_secrets(node).items()
    now = files_of(node)
    for path in now | after:
        assert now.get(path) == after.get(path), path
    for key in [*node.data.glob("server/**/*.key"), *node.data.glob("agent/*.key")]:
        if key.with_suffix(".crt").exists():
            TLS.load_cert_chain(key.with_suffix(".crt"), key)  # Fails unless they are a pair.
    assert node.report("plan")["changes"] is False


def provision(node, release):
    """Images of one small layer: a larger one would only repeat its write."""
    images = [archives.runtime_image(release), *map(archives.image, archives.release_names(release).values())]
    archives.write_archive(node.images / f"{release}.tar.zst", images)
    node.configure(f"node-name: one\nnode-ip: 10.0.0.1\npodstage-release: {release}\n")


def first_apply(node):
    """With the operator's own service key, as drawing an RSA key would triple the time of each trial."""
    provision(node, NEW)
    node.write(f"{DATA}/server/tls/service.key", run("openssl", "genrsa", "-traditional", "2048").stdout).chmod(0o600)


def first_service_key(node):
    """Returns what marks the points that first_apply lacks."""
    provision(node, NEW)
    return r"service\.key|server$"


def upgrade(node):
    provision(node, OLD)
    node.podstage("apply")
    provision(node, NEW)


def rewinder(node):
    """A function that puts the node back as it is now. An archive keeps its inode, or it would count as a new one."""
    saved = node.root.with_name("saved")
    copy = ["rsync", "--archive", "--checksum", "--delete", "--exclude=/run/k3s", "--exclude=*.zst"]
    run(*copy, f"{node.root}/", saved)
    return lambda: run(*copy, f"{saved}/", node.root)


def halves(calls):
    """A pass stages its runtime and images, and then records a generation and switches to it."""
    at = next(at for at, call in enumerate(calls) if "podstage/generations" in call.path)
    return calls[:at], calls[at:]


def sweep(points, trial):
    """Goes on after a failure, as a full sweep is too long to repeat for each."""
    trials = [(point, fault) for point in sorted(points, key=str) for fault in (KILL, errno.ENOSPC, errno.EIO)]
    trials = trials if os.environ.get("FULL_SWEEP") else random.Random(1).sample(trials, SAMPLE)
    failures = 0
    for point, fault in trials:
        try:
            trial(point, fault)
        except AssertionError as failure:
            failures += 1
            print(f"{fault} at {point}: {failure}"[:2000], flush=True)
    print(f"{len(trials)} faults tried, of three at each of {len(points)} points")
    assert trials and not failures


def disturb(node, point, fault, before, after):
    outcome = watch_calls(node, "apply", at=point, fault=fault)
    assert point in outcome.calls
    assert outcome.status in ((-signal.SIGKILL,) if fault == KILL else (0, 1)), outcome.stderr
    assert outcome.status != 1 or os.strerror(fault).lower() in outcome.stderr.lower(), outcome.stderr
    assert_whole(node, before, after)


@pytest.mark.parametrize("scenario", [first_apply, upgrade])
def test_a_fault_while_staging(node, scenario):
    scenario(node)
    before, rewind = files_of(node), rewinder(node)
    with Containerd.of(node) as containerd:
        points, _ = halves(watch_calls(node, "apply").calls)
        after, images = files_of(node), containerd.complete() & containerd.pinned()

    def trial(point, fault):
        rewind()
        with Containerd.of(node) as containerd:
            disturb(node, point, fault, before, after)
            assert_recovers(node, after)
            assert containerd.complete() & containerd.pinned() == images

    sweep(points, trial)


@pytest.mark.parametrize("scenario", [first_apply, first_service_key, upgrade])
def test_a_fault_while_switching(node, scenario):
    """Nothing in containerd changes in this half, so one serves all trials, and equal wreckage is mended once."""

    def trial(point, fault):
        rewind()
        disturb(node, point, fault, before, after)
        if (wreckage := files_of(node)) not in mended:
            assert_recovers(node, after)
            mended.append(wreckage)

    with Containerd(node.root.with_name("containerd"), node.socket.parent):
        wanted = scenario(node) or ""
        node.podstage("preload")
        before, rewind = files_of(node), rewinder(node)
        _, points = halves(watch_calls(node, "apply").calls)
        after, mended = files_of(node), []
        sweep([point for point in points if re.search(wanted, point.path)], trial)
