"""A node for the tests of images: its containerd runs, and its release's archive is small."""

import json
import random
import re
from contextlib import contextmanager

from support import archives
from support.containerd import PINS, Containerd
from support.node import Node

PATHS = ("placed", "streamed")
CORE = [archives.runtime_image(), *map(archives.image, archives.release_names().values())]
CORE_NAMES = {one.canonical for one in CORE}
# A worker whose kube-proxy has the pause image needs that one alone, which keeps a test quick.
LEAST = [one for one in CORE if "runtime" in one.name or "pause" in one.name]
LEAST_NAMES = {one.canonical for one in LEAST}


def large(name, size=300_000, below=()):
    """An image whose top layer does not compress, and is too large to be hashed in memory."""
    return archives.Image(name, [*below, archives.layer({"content": random.Random(name).randbytes(size)})])


class ImageNode(Node):
    role = "agent"
    arguments = ("--kube-proxy-image", LEAST[1].name)

    def command(self, *arguments):
        return super().command(*arguments, "--role", self.role, *self.arguments)

    def preload(self, *arguments, **options):
        return self.podstage("preload", *arguments, **options)

    def add(self, name, images, **options):
        return archives.write_archive(self.images / name, images, **options)

    def site_images(self):
        """Those that are pinned, whole and unpacked, the release's aside."""
        return (self.containerd.pinned() & self.containerd.complete()) - CORE_NAMES

    def id_of(self, name):
        manifest = self.containerd.ctr("content", "get", self.containerd.images()[name]["digest"])
        return json.loads(manifest)["config"]["digest"].removeprefix("sha256:")

    def assert_tidy(self):
        """No lease, upload or spool is left, and no blob whose content is not what its name says."""
        assert self.containerd.leftovers() == []
        assert list(self.root.rglob("podstage-spool")) == []
        for blob in self.containerd.root.glob("*content*/blobs/sha256/*"):
            assert archives.sha256(blob.read_bytes()) == blob.name


@contextmanager
def image_node(root, path="placed", **options):
    """podstage knows the data folder of the node's own containerd only, so naming an endpoint makes it stream."""
    node = ImageNode(root)
    node.configure("container-runtime-endpoint: /run/k3s/containerd/containerd.sock\n" if path == "streamed" else "")
    node.add("rke2-images.tar.zst", LEAST)
    with Containerd.of(node, **options) as node.containerd:
        yield node


def assert_equal(ours, theirs):
    differences = {key: (ours.get(key), theirs.get(key)) for key in ours | theirs if ours.get(key) != theirs.get(key)}
    assert not differences, json.dumps(differences, indent=1)


def comparable(blobs):
    """Without source labels. RKE2 and podstage number all of an index's manifests, but ctr only this platform's."""
    return {
        digest: sorted(
            (re.sub(r"\.m\.\d+$", ".m", key), value)
            for key, value in labels.items()
            if "distribution.source" not in key and (".m." not in key or value in blobs)
        )
        for digest, labels in blobs.items()
    }


def assert_same_as_ctr(node, archive_files, scratch):
    """The same records, digests, blobs, labels and snapshots, besides the pins, aliases and sources that RKE2 adds."""
    with Containerd(scratch / "witness", scratch / "witness-run") as witness:
        for file in archive_files:
            witness.import_archive(file)
        for containerd in (witness, node.containerd):
            containerd.collect_garbage()
        expected = {}
        for name, record in witness.images().items():
            for alias in (name, f"{name.rpartition(':')[0]}@{record['digest']}"):
                expected[alias] = record | {"labels": PINS}
        assert_equal(node.containerd.images(), expected)
        assert_equal(comparable(node.containerd.blobs()), comparable(witness.blobs()))
        assert sorted(node.containerd.rows("snapshots", "ls")) == sorted(witness.rows("snapshots", "ls"))
