"""./dev demo: the main job under a scratch --root, with the example configuration and a small tarball."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from support import archives
from support.containerd import Containerd
from support.node import CONFIG, Node
from support.system import ENVIRONMENT, SOURCE, isolate_network


def heading(text):
    print(f"\n== {text}", flush=True)


def podstage(node, *arguments):
    heading(f"podstage {' '.join(arguments)} --root {node.root}")
    subprocess.run(node.command(*arguments), env=ENVIRONMENT, check=True)


def demonstrate(node):
    heading("The inputs: the example configuration, and a tarball made of Debian's containerd, runc and busybox")
    shutil.copytree(SOURCE / "config/config.yaml.d", node / f"{CONFIG}.d")
    shutil.copy(SOURCE / "config/config.yaml", node / CONFIG)
    archives.write_rke2_archive(node.images, real=True)
    for path in sorted(path for path in node.root.rglob("*") if path.is_file()):
        print(f"/{path.relative_to(node.root)}")

    podstage(node, "config", "show")
    podstage(node, "apply")

    heading("The runtime")
    programs = node.data / "bin"
    print(f"bin -> {programs.readlink()}: {' '.join(sorted(path.name for path in programs.iterdir()))}")
    heading("The manifests")
    for manifest in sorted(node.manifests.iterdir()):
        print(manifest.name)
    heading("One of them: kube-proxy.yaml")
    print((node.manifests / "kube-proxy.yaml").read_text(), end="")
    heading("The image lists")
    for image_list in sorted(node.images.glob("*.txt")):
        print(f"{image_list.name:36}{image_list.read_text()}", end="")
    heading("The images that ctr finds complete, unpacked and pinned in that root's containerd")
    with Containerd.of(node, programs=programs) as containerd:
        print(*sorted(containerd.complete() & containerd.pinned()), sep="\n")

    before = node.snapshot()
    podstage(node, "apply")
    print(f"The second pass changed {len(node.snapshot().items() ^ before.items())} files.")


if __name__ == "__main__":
    isolate_network()
    with tempfile.TemporaryDirectory(prefix="podstage-demo-") as folder:
        demonstrate(Node(Path(folder)))
