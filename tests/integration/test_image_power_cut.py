"""Layers that were unpacked and not yet synced. tests/vm cuts real power; here files are emptied and the boot id changes."""

import errno
import json
import os
from pathlib import Path

import pytest

from support.archives import Image, layer, sha256, tar
from support.faults import KILL, Call, watch_calls
from support.image_node import PATHS, image_node, large
from support.node import DATA

SYNC = Call("syncfs", f"{DATA[1:]}/agent/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots", "", 1)
BLOBS = "io.containerd.content.v1.content/blobs/sha256"
# podstage itself writes the first layer, where it may. containerd writes the second.
APP = Image("site/app:1", [layer({"simple": "one"}), tar({"no/folder": "two"})])


@pytest.fixture(params=PATHS)
def node(request, scratch):
    with image_node(scratch / "node", request.param) as node:
        node.add("earlier.tar", [Image("site/earlier:1", [layer({"earlier": "zero"})])])
        node.preload()
        node.record = node.data / "podstage/unsynced-layers.json"
        assert not node.record.exists()
        node.add("app.tar", [APP])
        yield node


def files_of_app(node):
    return [path for name in ("simple", "no/folder") for path in node.containerd.root.glob(f"*/snapshots/*/fs/{name}")]


def earlier_file(node):
    (path,) = node.containerd.root.glob("*/snapshots/*/fs/earlier")
    return path


def lose_the_files(node):
    assert len(files_of_app(node)) == 2
    for path in files_of_app(node):
        path.write_text("")


def reboot(node):
    node.record.write_text(json.dumps(json.loads(node.record.read_text()) | {"boot_id": "an earlier one"}))


def assert_mended(node):
    node.containerd.collect_garbage()
    assert [path.read_text() for path in files_of_app(node)] == ["one", "two"]
    assert APP.canonical in node.site_images() and not node.record.exists()


def test_nothing_is_reported_before_the_sync_and_a_cut_before_it_is_mended(node):
    earlier = earlier_file(node)
    outcome = watch_calls(node, "preload", at=SYNC, fault=KILL)
    assert SYNC in outcome.calls and "imported" not in outcome.stderr
    lose_the_files(node)
    reboot(node)
    assert "removed 2 unpacked layers and 0 damaged blobs" in node.preload().stderr
    assert_mended(node)
    assert earlier_file(node) == earlier


def test_what_a_container_had_on_those_layers_goes_with_them(node):
    watch_calls(node, "preload", at=SYNC, fault=KILL)
    (top,) = [row[0] for row in node.containerd.rows("snapshots", "ls") if len(row) == 3]
    node.containerd.ctr("snapshots", "prepare", "container", top)
    lose_the_files(node)
    reboot(node)
    assert "removed 3 unpacked layers" in node.preload().stderr
    assert_mended(node)


def test_after_a_mere_kill_the_layers_are_kept_and_synced(node):
    watch_calls(node, "preload", at=SYNC, fault=KILL)
    files = files_of_app(node)
    outcome = watch_calls(node, "preload")
    assert outcome.status == 0 and SYNC in outcome.calls
    assert_mended(node)
    assert files_of_app(node) == files


def test_after_a_failed_sync_the_layers_are_unpacked_again(node):
    outcome = watch_calls(node, "preload", at=SYNC, fault=errno.EIO)
    assert outcome.status == 1 and "input/output error" in outcome.stderr.lower()
    lose_the_files(node)
    node.preload()
    assert_mended(node)


@pytest.mark.parametrize("node", ["placed"], indirect=True)
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 4096), lambda path: path.write_bytes(bytes(path.stat().st_size))])
def test_a_blob_that_the_cut_has_damaged_is_stored_again(node, damage):
    images = [large(f"site/large:{number}", size=2_000_000) for number in (1, 2)]
    node.add("large.tar", images)
    watch_calls(node, "preload", at=SYNC, fault=KILL)
    damaged, whole = (node.containerd.root / BLOBS / name for name in json.loads(node.record.read_text())["blobs"])
    inode = whole.stat().st_ino
    damage(damaged)
    reboot(node)
    assert "and 1 damaged blob" in node.preload().stderr
    assert sha256(damaged.read_bytes()) == damaged.name and whole.stat().st_ino == inode
    assert {image.canonical for image in images} <= node.site_images()
    node.assert_tidy()
