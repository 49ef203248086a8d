"""Archives that the real docker, crane, skopeo and ctr wrote; and the image tests again on newer containerds."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import archives, image_tools, kubernetes
from support.containerd import Containerd
from support.image_node import LEAST, PATHS, assert_same_as_ctr, image_node, large
from support.registry import Registry
from support.system import ENVIRONMENT, PODSTAGE, SOURCE, eventually, run

image_tools.download_all()  # Now, as the tests have no network.


def pair(tool):
    """Two images that share a layer."""
    return [large(f"site/{tool}:{tag}", below=[archives.layer({"base": tool})]) for tag in "ab"]


@contextmanager
def dockerd(programs, folder):
    """A daemon of our own that only stores images. Yields the start of a docker command."""
    folder.mkdir()
    (folder / "daemon.json").write_text("{}")
    host = f"unix://{folder}/docker.sock"
    with Containerd(folder / "containerd", folder / "run") as containerd:
        places = {"host": host, "containerd": containerd.socket, "config-file": folder / "daemon.json"}
        places |= {name: folder / name for name in ("data-root", "exec-root", "pidfile")}
        modest = "--bridge=none --iptables=false --ip-forward=false --ip-masq=false --userland-proxy=false --storage-driver=vfs --log-level=error".split()
        command = [programs / "sbin/dockerd", *modest, *(f"--{name}={value}" for name, value in places.items())]
        # Docker 20 keeps a key in /etc/docker.
        private = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /run && mount -t tmpfs tmpfs /etc && exec "$@"', "sh"]
        with subprocess.Popen([*private, *command], env=ENVIRONMENT) as daemon:
            try:
                docker = [programs / "bin/docker", "--config", folder, "--host", host]
                eventually(lambda: daemon.poll() is not None or run(*docker, "version", status=None).returncode == 0, "dockerd")
                yield docker
            finally:
                daemon.terminate()


@pytest.fixture(scope="module")
def made():
    """A folder with an archive of each kind."""
    with tempfile.TemporaryDirectory(prefix="podstage-") as scratch, Registry(scratch) as registry:
        scratch = Path(scratch)
        (out := scratch / "archives").mkdir()
        for version, programs in image_tools.dockers().items():
            images = pair(f"docker-{version}")
            with dockerd(programs, scratch / version) as docker:
                run(*docker, "load", "--input", archives.write_archive(scratch / "in.tar", images))
                run(*docker, "save", "--output", out / f"docker-{version}.tar", *(one.name for one in images))

        def pushed(one):
            foreign = archives.Image(one.name, [archives.layer({"foreign": "yes"})], architecture="s390x")
            registry.push_index([foreign, one], one.name)
            return f"{registry.host}/{one.name}"

        platform = f"--platform=linux/{archives.ARCHITECTURE}"
        run(image_tools.crane(), "pull", platform, *map(pushed, pair("crane")), out / "crane.tar")
        for form in ("docker-archive", "oci-archive"):
            one = large(f"site/skopeo:{form}")
            source, target = f"docker://{pushed(one)}", f"{form}:{out}/skopeo-{form}.tar:{one.canonical}"
            run("skopeo", "--insecure-policy", "copy", "--src-tls-verify=false", source, target)
        with Containerd(scratch / "source", scratch / "source-run") as source:
            names = [*map(pushed, pair("ctr"))]
            for name in names:
                source.ctr("images", "pull", "--plain-http", name)
            source.ctr("images", "export", out / "ctr.tar", *names)
        yield out


@pytest.mark.parametrize("path", PATHS)
def test_each_tools_archive_gives_what_ctr_gives(made, path):
    layouts = {version: run("tar", "--list", "--file", made / f"docker-{version}.tar").stdout for version in ("old", "new")}
    assert "/layer.tar" in layouts["old"] and "index.json" in layouts["new"]
    with tempfile.TemporaryDirectory(prefix="podstage-") as scratch, image_node(Path(scratch, "node"), path) as node:
        (node.images / "rke2-images.tar.zst").unlink()
        files = [node.add("rke2-images.tar", LEAST), *(shutil.copy(file, node.images) for file in made.iterdir())]
        node.preload()
        assert len(node.site_images()) == 10
        assert_same_as_ctr(node, files, Path(scratch))


@pytest.mark.parametrize(
    "programs", [pytest.param(kubernetes.daemons, marks=pytest.mark.deep), kubernetes.containerd_2], ids=["1.7", "2"]
)
def test_the_image_tests_pass_on_containerd(programs):
    tests = sorted(SOURCE.glob("tests/integration/test_image*.py"))
    environment = {"CONTAINERD": str(programs()), "PODSTAGE": str(PODSTAGE), "CI": os.environ.get("CI", "")}
    run(sys.executable, "-B", "-m", "pytest", "--numprocesses=2", "-m", "not deep", *tests, env=environment, timeout=900)
