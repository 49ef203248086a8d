"""What archives hold besides plain images, and archives that are slow or hard to read."""

import json
import os
import re

import pytest

from support import archives
from support.archives import ARCHITECTURE, OCI, Image, add_blob, compact, image, index_of, layer, members, named, tar
from support.system import run


def add_artifact(files, config_type, config, layer_type, content):
    manifest = {
        "schemaVersion": 2,
        "mediaType": OCI + "manifest.v1+json",
        "config": add_blob(files, "", compact(config)) | {"mediaType": config_type},
        "layers": [add_blob(files, "", content) | {"mediaType": layer_type}],
    }
    return add_blob(files, "manifest.v1+json", compact(manifest))


def test_signatures_attestations_charts_and_files_are_stored_and_never_unpacked(site):
    def like_an_image(content, **platform):
        return OCI + "config.v1+json", platform | {"rootfs": {"type": "layers", "diff_ids": [f"sha256:{archives.sha256(content)}"]}}

    files, app = {"oci-layout": b'{"imageLayoutVersion":"1.0.0"}'}, image("site/app:1")
    kinds = {
        "app:sha256-1.sig": (*like_an_image(b"signed"), "application/vnd.dev.cosign.simplesigning.v1+json", b"signed"),
        "app:sha256-1.att": (*like_an_image(b"{}", os="linux", architecture=ARCHITECTURE), "application/vnd.in-toto+json", b"{}"),
        "chart:1": ("application/vnd.cncf.helm.config.v1+json", {"name": "chart"}, "application/vnd.cncf.helm.chart.content.v1.tar+gzip", b"chart"),
        "file:1": ("application/vnd.oci.empty.v1+json", {}, OCI + "layer.v1.tar", b"no tar file"),
        "bare:1": (OCI + "config.v1+json", {}, OCI + "layer.v1.tar", b"no tar file either"),
    }
    entries = [named(add_artifact(files, *parts), f"docker.io/site/{name}") for name, parts in kinds.items()]
    entries.append(named(archives.add_manifest(files, app), app.canonical))
    archives.write(site.images / "haul.tar.zst", tar(files | {"index.json": index_of(entries)}))

    for _ in range(2):
        assert not re.search("warning|error|restored", site.preload().stderr)
    site.containerd.collect_garbage()
    assert {f"docker.io/site/{name}" for name in kinds} < site.containerd.pinned()
    assert {"sha256:" + name.rpartition("/")[2] for name in files if name.startswith("blobs")} <= set(site.containerd.blobs())
    assert len(site.containerd.rows("snapshots", "ls")) == 3  # The runtime, the pause image and the app.


def test_a_variant_in_an_images_own_config_does_not_matter(placing):
    class Tuned(Image):
        @property
        def config(self):
            return compact(json.loads(super().config) | {"variant": "v3"})

    placing.add("tuned.tar", [Tuned("site/tuned:1", [layer({"content": "fast"})])])
    placing.preload()
    assert placing.site_images() == {"docker.io/site/tuned:1"}


def test_a_newer_image_under_an_archives_tag_stands_until_the_file_changes(placing, scratch):
    old, new = image("site/app:1", "old"), image("site/app:1", "new")
    archive = placing.add("app.tar", [old])
    placing.preload()
    placing.containerd.import_archive(archives.write_archive(scratch / "new.tar", [new]))
    for _ in range(2):
        assert "restored" not in placing.preload().stderr
        assert placing.id_of(new.canonical) == archives.sha256(new.config) and new.canonical in placing.site_images()
    os.utime(archive)
    placing.preload()
    assert placing.id_of(old.canonical) == archives.sha256(old.config)


def test_an_archive_that_memory_was_too_small_for_is_tried_again(placing):
    data = run("zstd", "-1", "--long=31", input=tar(members([image("site/wide:1")])), text=False).stdout
    (placing.images / "wide.tar.zst").write_bytes(data)
    sanitized = "libasan" in run("ldd", placing.command()[0]).stdout  # That reserves terabytes, so it must do the limiting.
    limit = [] if sanitized else ["prlimit", f"--data={1 << 30}"]
    options = {"ASAN_OPTIONS": "max_allocation_size_mb=1000:allocator_may_return_null=1"}
    assert "not enough memory" in run(*limit, *placing.command("preload"), env=options, status=1).stderr
    placing.preload()
    assert placing.site_images() == {"docker.io/site/wide:1"}


@pytest.mark.parametrize("content, limit", [
    (lambda: tar({"manifest.json": b"[" + b"{}," * 160_000 + b"{}]"}), "manifest.json|limit of 10000"),
    (lambda: tar({"manifest.json": b"[" + b"{}," * 6_000_000 + b"{}]"}), "limit of"),
    (lambda: archives.many_files(210_000), "200000"),
], ids=["objects", "megabytes", "files"])
def test_input_past_a_limit_is_refused(placing, content, limit):
    archives.write(placing.images / "odd.tar.zst", content())
    assert re.search(f"odd.tar.zst: .*({limit})", placing.preload(status=1).stderr)
    placing.assert_tidy()
