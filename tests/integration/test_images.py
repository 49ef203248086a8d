"""Archives into a real containerd."""

import gzip
import io
import json
import os
import pty
import re
import socket
import statistics
import subprocess
import tarfile

import pytest

from support import archives
from support.archives import ARCHITECTURE, Image, image, layer, members, sha256, tar
from support.containerd import PINS, Containerd
from support.image_node import CORE, CORE_NAMES, LEAST, LEAST_NAMES, PATHS, ImageNode, assert_same_as_ctr, image_node, large
from support.system import ENVIRONMENT, eventually, run

FOREIGN = {"amd64": "arm64", "arm64": "amd64"}[ARCHITECTURE]
PAUSE = next(one for one in LEAST if "pause" in one.name)


def names(*images):
    return {one.canonical for one in images}


def written_blobs(done):
    """How each blob got into containerd, by digest."""
    return {digest: how for how, digest in re.findall(r"debug: (placed|streamed) blob sha256:(\w+)", done.stderr)}


def multi_platform(name):
    """An OCI layout as `ctr images export` leaves it: the other platform is in the index, but its blobs are absent."""
    files, ours, theirs = {"oci-layout": b'{"imageLayoutVersion":"1.0.0"}'}, large(name), image(name)
    theirs.architecture = FOREIGN
    platforms = [
        archives.add_manifest(place, one) | {"platform": {"os": "linux", "architecture": one.architecture}}
        for place, one in (({}, theirs), (files, ours))
    ]
    index = archives.add_blob(files, "index.v1+json", archives.index_of(platforms))
    return files | {"index.json": archives.index_of([archives.named(index, ours.canonical)])}


def test_every_layout_gives_what_ctr_gives(site, scratch):
    (site.images / "rke2-images.tar.zst").unlink()
    files = [site.add("rke2-images.tar", LEAST), archives.write(site.images / "index.tar", tar(multi_platform("site/both:1")))]
    for layout in archives.LAYOUTS:
        for first in (True, False):
            base = layer({"base": f"{layout} {first}"})
            images = [large(f"site/{layout}-{first}:{tag}".lower(), below=[base]) for tag in "ab"]
            files.append(site.add(f"{layout}-{first}.tar", images, layout=layout, manifest_first=first))
    # containerd's collector may take a placed file before it is registered, and that one is streamed.
    assert statistics.mode(written_blobs(site.preload("--debug")).values()) == site.path
    assert len(site.site_images()) == 17
    site.assert_tidy()
    assert_same_as_ctr(site, files, scratch)


def entry(name, kind=tarfile.REGTYPE, **attributes):
    info = tarfile.TarInfo(name)
    info.type, info.mode, info.mtime = kind, 0o755, 1_700_000_000
    for key, value in attributes.items():
        setattr(info, key, value)
    return info


def layer_of(*entries, form=tarfile.PAX_FORMAT):
    """Each file holds its own name."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=form) as archive:
        for info in entries:
            info.size = len(info.name.encode()) if info.isreg() else 0
            archive.addfile(info, io.BytesIO(info.name.encode()))
    return stream.getvalue()


def snapshot_files(containerd):
    """Each snapshot's own files, with all that a container could notice. Times of making are left out."""

    def describe(path):
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        extended = [(key, os.getxattr(path, key)) for key in os.listxattr(path, follow_symlinks=False)]
        stated_time = status.st_mtime_ns if status.st_mtime <= 1_700_000_001 else None
        return status.st_mode, status.st_uid, status.st_gid, status.st_nlink, status.st_rdev, stated_time, content, extended

    tops = containerd.root.glob("*overlayfs/snapshots/*/fs")
    return sorted(str(sorted((str(path.relative_to(top)), describe(path)) for path in [top, *top.rglob("*")])) for top in tops)


def test_layers_come_out_as_containerd_unpacks_them(placing, scratch):
    folder, link = tarfile.DIRTYPE, tarfile.SYMTYPE
    simple = [
        layer_of(
            entry("./", folder, mode=0o700),
            entry("./etc", folder, mode=0o2750, gid=7),
            entry("./etc/secret", mode=0o000, uid=70000, mtime=1_600_000_000.25),
            entry("./etc/" + "long" * 50),
            entry("./su", mode=0o6755, uid=3, gid=4),
            entry("./tmp", folder, mode=0o1777),
            entry("./out", link, linkname="/etc", uid=5),
        ),
        layer_of(entry("su", folder), entry("su/" + "gnu" * 50, mtime=0), entry("tmp"), form=tarfile.GNU_FORMAT),
    ]
    others = [
        layer_of(entry("etc", folder), entry("etc/.wh.secret")),
        layer_of(entry("su", folder), entry("su/.wh..wh..opq")),
        layer_of(entry("etc/without-its-folder")),
        layer_of(entry("a"), entry("b", tarfile.LNKTYPE, linkname="a")),
        layer_of(entry("pipe", tarfile.FIFOTYPE)),
        layer_of(entry("marked", pax_headers={"SCHILY.xattr.user.mark": "yes"})),
        layer_of(entry("/rooted")),
        layer_of(entry("up", folder), entry("up/../beside")),
        layer_of(entry("twice"), entry("twice", mode=0o600)),
        layer_of(entry("real", folder), entry("via", link, linkname="real"), entry("via/file")),
    ]
    (placing.images / "rke2-images.tar.zst").unlink()
    archive = placing.add("all.tar", [*LEAST, Image("site/odd:1", simple + others)])
    left_to_containerd = re.findall(r"containerd unpacks layer sha256:(\w+)", placing.preload("--debug").stderr)
    assert left_to_containerd == [*map(sha256, others)]
    with Containerd(scratch / "witness", scratch / "witness-run") as witness:
        witness.import_archive(archive)
        for containerd in (witness, placing.containerd):
            containerd.collect_garbage()
        assert snapshot_files(placing.containerd) == snapshot_files(witness)


def test_a_container_runs_after_a_collection(site):
    site.add("app.tar.zst", [image("site/app:1", "from the archive", runnable=True)])
    site.preload()
    site.containerd.collect_garbage()
    assert site.containerd.run("docker.io/site/app:1", "cat", "/content") == "from the archive"


def test_archives_are_known_by_their_content(placing):
    files = ["a.tar.zst", "b.tgz", "c.tar.lz4", "d.tar.bz2", "e.tar.xz", "team/deep/f.tar", "no-suffix"]
    for number, name in enumerate(files):
        placing.add(name, [image(f"site/app:{number}")])
    placing.add("really.zst", [image("site/app:misnamed")]).rename(placing.images / "misnamed.tar.gz")
    for name, command in {"frames": ["pzstd", "-1"], "window": ["zstd", "-1", "--long=30"]}.items():
        data = run(*command, input=tar(members([image(f"site/app:{name}")])), text=False).stdout
        (placing.images / f"{name}.tar.zst").write_bytes(data)
    for name in (".hidden.tar", "copy.tar.part"):
        placing.add(name, [image("site/unwanted:1")])
    (placing.images / "README").write_text("Put archives here.\n")
    (placing.images / "._a.tar.zst").write_bytes(b"\0\5\26\7")
    (placing.images / "team/loop").symlink_to("..")

    warned = re.findall(r"warning: \S*/(\S+): ", placing.preload().stderr)
    assert sorted(warned) == [".hidden.tar", "e.tar.xz", "no-suffix"]
    assert placing.site_images() == {f"docker.io/site/app:{tag}" for tag in (*range(len(files)), "misnamed", "frames", "window")}


@pytest.mark.parametrize("layout", ["old-docker", "oci", "crane"])
def test_the_runtime_is_found_in_any_archive_and_its_containerd_is_started(scratch, layout):
    node = ImageNode(scratch / "a node whose name is too long for the address of a socket, which holds 108 bytes")
    node.add("a-site.tar.gz", [large("site/app:1", 5_000_000)], manifest_first=False)
    node.add("z.tar.zst", [*LEAST, large("site/other:1", 6_000_000)], layout=layout, manifest_first=False)
    assert node.preload().stdout == "4 images pinned\n"
    [runtime] = (node.data / "data").iterdir()
    assert (runtime / ".extracted").read_text() == f"index.{LEAST[0].canonical}"
    assert sorted(path.name for path in node.data.iterdir()) == ["agent", "data", "podstage"]
    with Containerd(node.data / "agent/containerd", scratch / "run") as node.containerd:
        assert node.site_images() == {"docker.io/site/app:1", "docker.io/site/other:1"}


def test_the_runtime_is_extracted_once_though_its_config_comes_last(scratch):
    node = ImageNode(scratch / "node")
    files = members([*LEAST, large("site/app:1", 6_000_000)])
    config = f"blobs/sha256/{sha256(LEAST[0].config)}"
    files[config] = files.pop(config)
    archives.write(node.images / "all.tar.zst", tar(files))
    assert len(re.findall(r"\.podstage-staging.*kubectl.*O_CREAT", node.traced("openat", "preload").calls)) == 1
    [runtime] = (node.data / "data").iterdir()
    assert (runtime / "bin/kubectl").exists()


def test_another_platforms_runtime_leaves_nothing(scratch):
    node = ImageNode(scratch / "node")
    node.add("foreign.tar", [Image(LEAST[0].name, LEAST[0].layers, architecture=FOREIGN)])
    assert f"not built for linux/{ARCHITECTURE}" in node.preload(status=1).stderr
    assert list(node.data.glob("data/*")) == []


def test_a_blob_that_containerd_does_not_take_is_streamed(scratch):
    isolated = '[plugins."io.containerd.metadata.v1.bolt"]\ncontent_sharing_policy = "isolated"\n'
    with image_node(scratch / "node", extra_config=isolated) as node:
        assert set(written_blobs(node.preload("--debug")).values()) == {"streamed"}
        assert node.containerd.complete() == LEAST_NAMES
        node.assert_tidy()


def test_an_unchanged_pass_opens_no_archive_and_writes_nothing(site):
    site.add("app.tar.xz", [large("site/app:1")])
    site.preload()
    before = site.snapshot()
    opened = site.traced("openat", "preload").calls
    assert "images.json" in opened and ".tar" not in opened
    assert site.snapshot() == before


def test_the_next_archive_writes_only_what_containerd_lacks(site):
    base = large("base", 3_000_000).layers
    site.add("app.tar.zst", [large("site/app:1", below=base)])
    site.preload()
    following = large("site/app:2", below=base)
    site.add("app.tar.zst", [following])
    done = site.traced("write", "preload", "--debug")
    manifest = site.containerd.images()[following.canonical]["digest"].removeprefix("sha256:")
    assert written_blobs(done).keys() == {sha256(following.layers[1]), sha256(following.config), manifest}
    # The new layer, and its files once more where podstage unpacks it.
    assert 300_000 < sum(map(int, re.findall(r"= (\d+)$", done.calls, re.M))) < 700_000
    assert site.site_images() == names(following)


def test_aliases_and_source_labels(site):
    site.preload()
    site.configure("system-default-registry: r.test:5000/mirror\nairgap-extra-registry: [extra.test]\n", "r.yaml")
    site.configure(f"runtime-image: {LEAST[0].name}\n", "s.yaml")
    site.preload()
    records = {name: record for name, record in site.containerd.images().items() if "pause" in name}
    [digest] = {record["digest"] for record in records.values()}
    repository, tag = PAUSE.name.split(":")
    registries = ("docker.io", "extra.test", "r.test:5000/mirror")
    assert records.keys() == {f"{host}/{repository}{end}" for host in registries for end in (f":{tag}", f"@{digest}")}
    assert all(record["labels"].items() >= PINS.items() for record in records.values())
    blobs = site.containerd.blobs()
    for blob in (digest, f"sha256:{sha256(PAUSE.config)}", f"sha256:{sha256(PAUSE.layers[0])}"):
        assert blobs[blob].items() >= {f"containerd.io/distribution.source.{host}": repository for host in registries}.items()


def test_pins_go_with_their_file_and_the_last_archive_wins_a_tag(placing):
    first, second = image("site/app:1", "first"), image("site/app:1", "second")
    winner = placing.add("b.tar", [second])
    placing.add("same-content.tar", [PAUSE], layout="crane")
    placing.preload()
    loser = placing.add("a.tar", [first])
    [warning] = re.findall("warning: .*", placing.preload().stderr)
    assert re.search(r"a\.tar: its docker.io/site/app:1 .* differs from the one in .*b\.tar .* which wins", warning)
    assert placing.id_of(first.canonical) == sha256(second.config)
    winner.unlink()
    placing.preload()
    assert placing.id_of(first.canonical) == sha256(first.config)
    loser.unlink()
    assert "unpinned these images, as no archive or list has them any more: docker.io/site/app:1" in placing.preload().stderr
    assert [record["labels"] for name, record in placing.containerd.images().items() if "site" in name] == [{}] * 3


def test_another_runtime_under_the_same_tag_is_reported(placing):
    placing.preload()
    placing.add("z.tar", [Image(LEAST[0].name, [layer({"bin/containerd": "other"})])])
    assert re.search(r"z\.tar: its runtime image .* other content", placing.preload().stderr)


def test_another_platforms_archive_takes_no_tag(placing):
    placing.add("z-foreign.tar", [Image(one.name, [layer({"bin/x": "foreign"})], architecture=FOREIGN) for one in LEAST])
    assert f"z-foreign.tar: left out 2 images not built for linux/{ARCHITECTURE}" in placing.preload().stderr
    assert placing.id_of(PAUSE.canonical) == sha256(PAUSE.config)


def test_the_control_plane_comes_before_site_archives(site):
    site.role, site.arguments = "server", ()
    site.preload(status=1)
    site.add("a-site.tar", [image("site/a:1")])
    site.add("m-core.tar.zst", [*CORE, large("site/large:1")])
    site.add("z-site.tar.gz", [large("site/z:1", 5_000_000)], manifest_first=False)
    order = list(written_blobs(site.preload("--debug")))
    core = [one for one in CORE if one not in LEAST]
    last_layer = max(order.index(sha256(data)) for one in core for data in one.layers)
    last_config = max(order.index(sha256(one.config)) for one in core)
    for one in (image("site/a:1"), large("site/z:1", 5_000_000)):
        assert order.index(sha256(one.layers[0])) > max(last_layer, last_config)
    if site.path == "streamed":  # The rest of their own archive streams while they are unpacked.
        assert order.index(sha256(large("site/large:1").layers[0])) > last_layer
    assert site.containerd.complete() >= CORE_NAMES


def test_only_needed_images_are_unpacked_near_the_eviction_threshold(placing):
    placing.configure("kubelet-arg: ['eviction-hard=nodefs.available<99.9%']\n", "full.yaml")
    assert "eviction threshold" in placing.preload().stderr
    assert placing.containerd.complete() == names(PAUSE)
    assert placing.containerd.complete(unpacked=False) == names(LEAST[0])


def test_progress_on_a_terminal_and_under_systemd(placing, scratch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(scratch / "notify"))
        assert "reading" not in placing.preload(env={"NOTIFY_SOCKET": str(scratch / "notify")}).stderr
        assert re.fullmatch(rb"STATUS=[\d.]+ \w+ of [\d.]+ \w+, [\d.]+ \w+/s: reading rke2-images.tar.zst", systemd.recv(999))
    placing.add("app.tar", [image("site/app:1")])
    terminal, device = pty.openpty()
    subprocess.run(placing.command("preload"), stderr=device, env=ENVIRONMENT, check=True, timeout=60)
    assert re.search(rb"\[[# ]{20}\] .*/s: reading app.tar", os.read(terminal, 9999))


def test_images_list(placing):
    placing.add("app.tar", [image("site/app:1")])
    (placing.images / "more.txt").write_text("site/listed:1\n")

    def states():
        return {row["name"]: (row["state"], row["needed_by"]) for row in placing.report("images", "list")["images"]}

    def expected(runtime, others):
        return {
            LEAST[0].canonical: (runtime, ["runtime"]),
            PAUSE.canonical: (others, ["pause", "kube-proxy"]),
            "docker.io/site/app:1": (others, []),
            "docker.io/site/listed:1": ("missing", []),
        }

    before = placing.snapshot()
    assert states() == expected("in archive", "in archive")
    assert placing.snapshot() == before
    placing.preload(status=1)
    assert states() == expected("pinned", "pinned")
    placing.containerd.ctr("images", "label", "docker.io/site/app:1", "io.cri-containerd.pinned=")
    assert re.search(r"(?m)^docker.io/site/app:1 +present +- +app.tar$", placing.podstage("images", "list").stdout)


def damaged_archives():
    """By file name: the bytes, and the cause that podstage must give."""

    def files(name, layout="docker"):
        return members([large(f"bad/{name}:1")], layout)

    def with_other_layer(name, layout):
        return tar({path: data[:-1] + b"!" if len(data) > 100_000 else data for path, data in files(name, layout).items()})

    def packed(name, *command):
        return run(*command, input=tar(files(name)), text=False).stdout

    flipped, whole = bytearray(packed("flipped", "zstd")), tar(files("cut"))
    flipped[len(flipped) // 2] ^= 1
    lying = files("lying", "crane")
    honest = next(path for path in lying if path.endswith(".tar.gz"))
    lying["layer.gz"], lying["manifest.json"] = gzip.compress(layer({"x": "y"})), lying["manifest.json"].replace(honest.encode(), b"layer.gz")
    return {
        "half.tar.zst": (packed("zstd", "zstd")[:150_000], "truncated or corrupt"),
        "half.tar.gz": (packed("gzip", "gzip")[:150_000], "truncated or corrupt"),
        "half.tar": (whole[:150_000], "truncated or corrupt"),
        "no-end-mark.tar": (whole[: -(-len(whole.rstrip(b"\0")) // 512) * 512], "end mark"),
        "preallocated.tar": (whole[:150_000].ljust(len(whole), b"\0"), "wrong digest"),
        "flipped.tar.zst": (flipped, "corrupt"),
        "empty.tar": (b"", "truncated or corrupt"),
        "web-page.tar.zst": (b"<html>404 Not Found</html>", "truncated or corrupt"),
        "no-images.tar": (tar({"notes": "hello"}), "neither manifest.json nor index.json"),
        "bad-json.tar": (tar({"manifest.json": "[{"}), "manifest.json"),
        "wrong-blob.tar": (with_other_layer("blob", "docker"), "wrong digest"),
        "wrong-old-layer.tar": (with_other_layer("old", "old-docker"), "wrong digest"),
        "wrong-once-unpacked.tar": (tar(lying), "wrong digest once unpacked"),
        "missing-layer.tar": (tar({path: data for path, data in files("gap").items() if len(data) < 100_000}), "is missing"),
    }


def test_damaged_archives_are_named_and_leave_nothing(site):
    site.add("good.tar", [large("site/good:1")])
    site.preload()
    blobs, snapshots, damaged = site.containerd.blobs(), site.containerd.rows("snapshots", "ls"), damaged_archives()
    for name, (data, _) in damaged.items():
        (site.images / name).write_bytes(data)
    for _ in ("read", "remembered"):
        errors = dict(re.findall(r"error: /var/lib/rancher/rke2/agent/images/(\S+): (.*)", site.preload(status=1).stderr))
        assert errors.keys() == damaged.keys()
        assert {name: error for name, error in errors.items() if damaged[name][1] not in error} == {}
    assert (site.containerd.blobs(), site.containerd.rows("snapshots", "ls")) == (blobs, snapshots)
    site.assert_tidy()

    site.add("half.tar.zst", [large("bad/zstd:1")])
    site.preload(status=1)
    assert site.site_images() == {"docker.io/site/good:1", "docker.io/bad/zstd:1"}


def test_a_damaged_copy_keeps_the_pins_of_the_file_that_it_replaced(placing):
    archive = placing.add("app.tar.zst", [large("site/app:1")], manifest_first=False)
    placing.preload()
    archive.write_bytes(archive.read_bytes()[:1000])
    placing.preload(status=1)
    assert placing.site_images() == {"docker.io/site/app:1"}


def test_without_the_runtime_the_error_names_all_that_was_found(node):
    archives.write_archive(node.images / "old.tar.zst", [archives.runtime_image("v1.33.5+rke2r1")])
    (node.images / "broken.tar").write_bytes(b"x" * 2000)
    error = node.podstage("preload", status=1).stderr
    assert error.count("error: ") == 1
    assert all(part in error for part in (LEAST[0].canonical, "rke2-runtime:v1.33.5-rke2r1", "broken.tar: the archive is"))
    assert not list(node.data.glob("data/v*")) and not list(node.root.rglob("podstage-spool"))


@pytest.mark.parametrize("path", PATHS)
def test_a_full_disk(scratch, path):
    (disk := scratch / "node").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk)
    try:
        with image_node(disk, path) as node:
            zeros = [Image(f"site/{name}:1", [layer({name: bytes(12_000_000)})]) for name in ("known", "unknown")]
            run("zstd", "-o", node.images / "known.tar.zst", archives.write_archive(scratch / "known.tar", zeros[:1]))
            node.add("unknown.tar.gz", zeros[1:])
            node.add("small.tar", [image("site/small:1")])
            assert re.findall(r"error: \S*/(\S+): .*not enough space", node.preload(status=1).stderr) == ["known.tar.zst", "unknown.tar.gz"]
            assert node.site_images() == {"docker.io/site/small:1"}
            node.assert_tidy()
            run("mount", "-o", "remount,size=200m", disk)
            node.preload()
            assert len(node.site_images()) == 3
    finally:
        run("umount", disk)


@pytest.mark.parametrize("victim", ["containerd", "podstage"])
def test_the_next_pass_finishes_after_a_death_in_mid_import(site, victim):
    images = [large(f"site/app:{number}") for number in range(12)]
    site.preload()
    site.add("apps.tar", images)
    with subprocess.Popen(site.command("preload", "--debug"), stderr=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        next(line for line in process.stderr if " blob " in line)
        (process if victim == "podstage" else site.containerd.process).kill()
        said = process.stderr.read()
    if victim == "containerd":
        assert process.returncode == 1 and re.search(r"error: \S*/apps.tar: .*containerd is unavailable", said)
        site.containerd.process.wait()
        site.containerd.start()
    assert site.containerd.pinned() <= site.containerd.complete()
    site.preload()
    assert site.site_images() == names(*images)
    site.assert_tidy()


def test_the_watcher_follows_the_folder_and_containerd(site):
    app, cache = large("site/app:1"), site.images / ".cache.json"
    containerd = site.containerd

    def wait_for(images):
        eventually(lambda: site.site_images() == images, f"the pins to be {images}", limit=30)

    with site.running("preload", "--watch") as watcher:
        eventually(cache.exists, "RKE2's cache")
        data = tar(members([app]))
        with (site.images / "app.tar").open("wb") as copy:
            copy.write(data[:100_000])
            copy.flush()
            site.add("other.tar", [image("site/other:1")])
            eventually(lambda: "app.tar: cannot import it yet" in watcher.log(), "the pass")
            copy.write(data[100_000:])
        wait_for({app.canonical, "docker.io/site/other:1"})
        assert "truncated" not in watcher.log()
        (site.images / "other.tar").unlink()
        wait_for(names(app))

        # As RKE2 does when it starts.
        containerd.ctr("images", "label", app.canonical, *(f"{key}=" for key in PINS))
        wait_for(names(app))
        # As the kubelet does.
        containerd.ctr("images", "rm", "--sync", *containerd.ctr("images", "ls", "-q").split())
        wait_for(names(app))
        containerd.ctr("content", "rm", f"sha256:{sha256(app.layers[0])}")
        wait_for(names(app))
        assert f"restored {app.canonical}" in watcher.log()

        os.utime(site.images / "app.tar", (0, 1_800_000_000.5))
        (site.images / "app.tar").open("ab").close()
        entry = {"size": len(data), "modTime": "2027-01-15T08:00:00Z", "images": [app.canonical]}
        eventually(lambda: json.loads(cache.read_text()).get("/var/lib/rancher/rke2/agent/images/app.tar") == entry, "the entry")
    assert watcher.returncode == 0 and not cache.exists()


def test_only_the_watcher_touches_rke2s_cache_and_it_leaves_the_operators_file(placing):
    cache = placing.images / ".cache.json"
    cache.touch()
    placing.preload()
    assert cache.read_text() == ""
    with placing.running("preload", "--watch"):
        eventually(lambda: "rke2-images.tar.zst" in cache.read_text(), "the entry")
    assert cache.exists()
