"""Small images, and archives of them in the layouts that `docker save` and `crane pull` write."""

import functools
import gzip
import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

from support.system import ENVIRONMENT, SOURCE

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
DEFAULT_RELEASE = "v1.34.10+rke2r1"
OCI = "application/vnd.oci.image."
COMPRESSORS = {
    ".zst": ["zstd", "-1", "--long=25"],
    ".gz": ["gzip", "-1"],
    ".tgz": ["gzip", "-1"],
    ".lz4": ["lz4"],
    ".bz2": ["bzip2", "-1"],
    ".xz": ["xz", "-0"],
}


@functools.lru_cache(maxsize=256)
def sha256(data):
    return hashlib.sha256(data).hexdigest()


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def program(name):
    """The variable CONTAINERD may name a folder with another containerd and its ctr."""
    found = shutil.which(name, path=os.environ.get("CONTAINERD", "")) or shutil.which(name, path=ENVIRONMENT["PATH"])
    assert found, f"{name} is not installed; ./dev test installs it"
    return Path(found)


@dataclass(frozen=True)
class Link:
    target: str


def tar(entries):
    """A tar file, in the order given. An entry is bytes, text, a Path to copy, a Link, or None for a folder."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, source in entries.items():
            info, data = tarfile.TarInfo(name), b""
            if source is None:
                info.type, info.mode = tarfile.DIRTYPE, 0o755
            elif isinstance(source, Link):
                info.type, info.linkname = tarfile.SYMTYPE, source.target
            else:
                data = source.read_bytes() if isinstance(source, Path) else source
                data = data.encode() if isinstance(data, str) else data
                info.size, info.mode = len(data), 0o755 if data.startswith((b"#!", b"\x7fELF")) else 0o644
            archive.addfile(info, io.BytesIO(data))
    return stream.getvalue()


def layer(entries):
    """Like tar(), with an entry for each folder."""
    folders = {name[:end]: None for name in entries for end, letter in enumerate(name) if letter == "/"}
    return tar(dict(sorted((folders | entries).items())))


def busybox_layer():
    applets = {f"bin/{name}": Link("busybox") for name in ("sh", "cat", "echo", "sleep", "true")}
    return layer({"bin/busybox": program("busybox"), **applets})


@dataclass
class Image:
    name: str  # As `docker save` gives it, such as "rancher/mirrored-pause:3.6".
    layers: list  # Plain tar files, as bytes, lowest first.
    settings: dict = field(default_factory=dict)
    architecture: str = ARCHITECTURE

    @property
    def config(self):
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{sha256(data)}" for data in self.layers]}
        settings = {"Env": ["PATH=/bin"], **self.settings}
        return compact({"architecture": self.architecture, "os": "linux", "config": settings, "rootfs": rootfs})

    @property
    def canonical(self):
        """The name of its record in containerd."""
        first, slash, _ = self.name.partition("/")
        if slash and ("." in first or ":" in first):
            return self.name
        return "docker.io/" + ("" if slash else "library/") + self.name


def image(name, content=None, runnable=False):
    """An image whose file /content holds `content`, or else its name. A runnable one has busybox below that."""
    return Image(name, [*([busybox_layer()] if runnable else []), layer({"content": content or name})])


def add_blob(files, kind, data):
    """Put a blob in an OCI layout; returns its descriptor."""
    files[f"blobs/sha256/{sha256(data)}"] = data
    return {"mediaType": OCI + kind, "digest": f"sha256:{sha256(data)}", "size": len(data)}


def add_manifest(files, one):
    config = add_blob(files, "config.v1+json", one.config)
    layers = [add_blob(files, "layer.v1.tar", data) for data in one.layers]
    manifest = {"schemaVersion": 2, "mediaType": OCI + "manifest.v1+json", "config": config, "layers": layers}
    return add_blob(files, "manifest.v1+json", compact(manifest))


def index_of(descriptors):
    return compact({"schemaVersion": 2, "mediaType": OCI + "index.v1+json", "manifests": descriptors})


def named(descriptor, name):
    annotations = {"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name.rpartition(":")[2]}
    return descriptor | {"annotations": annotations}


def oci_layout(images):
    files = {"oci-layout": compact({"imageLayoutVersion": "1.0.0"})}
    files["index.json"] = index_of([named(add_manifest(files, one), one.canonical) for one in images])
    return files


def docker_manifest(images, config_path, layer_paths):
    entries = [{"Config": config_path(one), "RepoTags": [one.name], "Layers": layer_paths(one)} for one in images]
    return {"manifest.json": compact(entries)}


def docker_layout(images):
    """Docker 25 and later: an OCI layout and manifest.json."""

    def path(data):
        return f"blobs/sha256/{sha256(data)}"

    return oci_layout(images) | docker_manifest(images, lambda one: path(one.config), lambda one: [*map(path, one.layers)])


def old_docker_layout(images):
    """Before Docker 25: names that tell no digest, and a link for a layer that comes again."""
    files, first_use = {}, {}

    def layer_paths(one):
        paths = [f"{sha256(f'{one.name} {number}'.encode())}/layer.tar" for number in range(len(one.layers))]
        for path, data in zip(paths, one.layers):
            files[path] = Link(f"../{first_use[data]}") if data in first_use else data
            files[path.replace("layer.tar", "VERSION")] = b"1.0"
            first_use.setdefault(data, path)
        return paths

    files.update({f"{sha256(one.config)}.json": one.config for one in images})
    manifest = docker_manifest(images, lambda one: f"{sha256(one.config)}.json", layer_paths)
    return files | manifest


def crane_layout(images):
    files = {f"sha256:{sha256(one.config)}": one.config for one in images}

    def layer_paths(one):
        packed = [gzip.compress(data, 1, mtime=0) for data in one.layers]
        files.update({f"{sha256(data)}.tar.gz": data for data in packed})
        return [f"{sha256(data)}.tar.gz" for data in packed]

    manifest = docker_manifest(images, lambda one: f"sha256:{sha256(one.config)}", layer_paths)
    return files | manifest


LAYOUTS = {"docker": docker_layout, "old-docker": old_docker_layout, "oci": oci_layout, "crane": crane_layout}


def members(images, layout="docker", manifest_first=True):
    """An archive's entries, by name. RKE2 moves manifest.json to the front."""
    files = LAYOUTS[layout](images)
    return {name: files[name] for name in sorted(files, key=lambda name: (manifest_first and name != "manifest.json", name))}


def write(path, data):
    """Write `data`, compressed as the suffix says."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        subprocess.run(COMPRESSORS.get(path.suffix, ["cat"]), input=data, stdout=file, check=True, env=ENVIRONMENT)
    return path


def write_archive(path, images, **options):
    return write(path, tar(members(images, **options)))


def runtime_image(release=DEFAULT_RELEASE, programs=None, real=False):
    """rancher/rke2-runtime, around this machine's containerd and runc or those in the folder `programs`.

    A real one holds copies (90 MB); otherwise it holds scripts that run them, which is much quicker to import.
    """
    entries = {"charts/rke2-coredns.yaml": f"# A stand-in for the chart of {release}.\n"}
    for name in ("containerd", "containerd-shim-runc-v2", "ctr", "runc"):
        source = Path(programs, name) if programs and Path(programs, name).exists() else program(name)
        entries[f"bin/{name}"] = source if real else f'#!/bin/sh\nexec {source} "$@"\n'
    for name in ("kubelet", "kubectl", "crictl"):
        entries[f"bin/{name}"] = f"#!/bin/sh\necho 'This {name} is a stand-in.' >&2\nexit 1\n"
    return Image(f"rancher/rke2-runtime:{release.replace('+', '-')}", [layer(entries)])


def table_names(release):
    """The release's images by repository, such as {"mirrored-pause": "rancher/mirrored-pause:3.6"}."""
    heading, *rows = [line.split("\t") for line in (SOURCE / "config/releases.tsv").read_text().splitlines()]
    # A release that the table lacks has the last row's images.
    row = next((row for row in rows if row[0] == release), rows[-1])
    tags = [tag.replace(row[0].replace("+", "-"), release.replace("+", "-")) for tag in row[1:]]
    return {repository: f"rancher/{repository}:{tag}" for repository, tag in zip(heading[1:], tags)}


def release_names(release=DEFAULT_RELEASE):
    """Those of the static pods."""
    return {repository: name for repository, name in table_names(release).items() if "klipper" not in repository}


def job_image(release=DEFAULT_RELEASE):
    return table_names(release)["klipper-helm"]


def release_images(release=DEFAULT_RELEASE, **runtime_options):
    """The runtime, then busybox under each of the release's other names."""
    others = [image(name, runnable=True) for name in release_names(release).values()]
    return [runtime_image(release, **runtime_options), *others]


def write_rke2_archive(folder, release=DEFAULT_RELEASE, name=None, **runtime_options):
    """An RKE2-shaped tarball in `folder`, with all that the release's static pods need. Returns its path."""
    name = name or f"rke2-images.linux-{ARCHITECTURE}.tar.zst"
    return write_archive(Path(folder, name), release_images(release, **runtime_options))


def many_files(count):
    """By patching one entry's name and checksum, as tarfile would take long."""
    one = tar({"f0000000": "x"})[:1024]
    rest = sum(one[8:148]) + 8 * ord(" ") + sum(one[156:512])
    names = (b"f%07d" % number for number in range(count))
    return b"".join(b"%s%s%06o\0 %s" % (name, one[8:148], rest + sum(name), one[156:]) for name in names) + bytes(1024)
