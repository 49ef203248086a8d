"""A kill, a full disk and a disk error at each system call that changes a file. FULL_SWEEP=1 takes all, not a sample."""

import errno
import hashlib
import json
import os
import random
import re
import shutil
import ssl
import stat

import pytest

from support import archives
from support.containerd import Containerd
from support.faults import KILL, watch_calls
from support.node import Node
from support.system import run

OLD, NEW = "v1.33.5+rke2r1", "v1.34.3+rke2r1"
SAMPLE = 6
# Keys are drawn anew in each run, and so is all that depends on them.
DRAWN = [
    (rb"-----BEGIN ([A-Z ]+)-----[^-]+-----END \1-----", rb"\1"),
    (rb"(-data: ).+", rb"\1"),
    (rb'("secret": ?|"time": |"(?:mtime|ctime|inode|device|modified|changed)": ?)("[^"]+"|\d+)', rb"\1"),
    (rb"(?m)^[^,\n]+(,(?:node|server),)", rb"\1"),
    (rb"\bone-[0-9a-f]{8}\b", b"member"),
    (rb"\b[0-9a-f]{64}\b|\b[0-9a-f]{32}\b|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", b"hash"),
]


def describe(path):
    if path.is_symlink():
        return os.readlink(path)
    content = b"" if path.is_dir() else path.read_bytes()
    if path.is_file() and ".tar" not in path.suffixes:
        for pattern, stand_in in DRAWN:
            content = re.sub(pattern, stand_in, content)
    return stat.filemode(path.stat().st_mode), content if len(content) < 50_000 else len(content)


def files_of(node):
    """All but containerd's own, which only containerd can judge."""
    found = {}
    for folder, folders, names in os.walk(node.root):
        folders[:] = [name for name in folders if f"{folder}/{name}" not in (f"{node.root}/run", f"{node.data}/agent/containerd")]
        found |= {(path := node / f"{folder}/{name}".removeprefix(str(node.root))).relative_to(node.root): describe(path) for name in folders + names}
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


def assert_credentials_fit(node):
    for key in node.data.glob("**/tls/**/*.key"):
        if key.with_suffix(".crt").exists():
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(key.with_suffix(".crt"), key)
    assert node.report("plan")["changes"] is False


def provision(node, release):
    """Images of one small layer: a larger one would only repeat its write."""
    images = [archives.runtime_image(release), *map(archives.image, archives.release_names(release).values())]
    archives.write_archive(node.images / f"{release}.tar.zst", images)
    node.configure(f"node-name: one\nnode-ip: 10.0.0.1\npodstage-release: {release}\n")


def first_apply(node):
    provision(node, NEW)


def upgrade(node):
    provision(node, OLD)
    with Containerd.of(node):
        node.podstage("apply")
    shutil.rmtree(node / "/run")
    provision(node, NEW)


@pytest.mark.parametrize("fault", [KILL, errno.ENOSPC, errno.EIO], ids=["kill", "ENOSPC", "EIO"])
@pytest.mark.parametrize("scenario", [first_apply, upgrade])
def test_the_next_pass_finishes_the_job(node, scenario, fault):
    scenario(node)
    before = files_of(node)
    start = node.root.rename(node.root.with_name("start"))

    def from_the_start():
        shutil.rmtree(node.root, ignore_errors=True)
        run("cp", "--archive", start, node.root)
        return Containerd.of(Node(node.root))

    with from_the_start() as containerd:
        undisturbed = watch_calls(node, "apply")
        assert undisturbed.status == 0, undisturbed.stderr
        after, images = files_of(node), containerd.complete() & containerd.pinned()

    points = undisturbed.calls
    chosen = points if os.environ.get("FULL_SWEEP") else random.Random(str(fault)).sample(sorted(points, key=str), SAMPLE)
    missed = []
    for point in chosen:
        with from_the_start() as containerd:
            disturbed = watch_calls(node, "apply", at=point, fault=fault)
            try:
                missed += [point] if point not in disturbed.calls else []
                assert disturbed.status in ((0, -9) if fault == KILL else (0, 1))
                assert disturbed.status != 1 or os.strerror(fault).lower() in disturbed.stderr.lower()
                assert_whole(node, before, after)
                node.podstage("apply")
                assert files_of(node) == after
                assert containerd.complete() & containerd.pinned() == images
                assert_credentials_fit(node)
            except AssertionError as failure:
                failure.add_note(f"at {point}, after:\n{disturbed.stderr}")
                raise
    # Two threads may both want a folder, and which of them makes it is chance.
    assert len(missed) <= max(1, len(chosen) // 50), missed
    print(f"{scenario.__name__}: {len(chosen) - len(missed)} of {len(points)} points")
