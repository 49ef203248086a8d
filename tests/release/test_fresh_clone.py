"""What a newcomer gets from the last commit."""

import os
import shutil

from support.archives import write_rke2_archive
from support.node import Node
from support.pages import blocks
from support.system import SOURCE, run


def test_the_readmes_commands_work_and_the_installed_program_needs_no_checkout(tmp_path):
    def shell(script):
        return run("sh", "-ec", script, cwd=clone, env=dict(os.environ), timeout=5400)

    clone, node = tmp_path / "clone", Node(tmp_path / "node")
    run("git", "clone", SOURCE, clone)
    shell(blocks("README.md")[0])
    shell(f"meson install -C build --destdir {tmp_path}/installed")
    shutil.rmtree(clone)

    node.configure("node-name: one\nnode-ip: 10.0.0.1\n")
    write_rke2_archive(node.images, real=True)
    run("unshare", "--net", tmp_path / "installed/usr/local/bin/podstage", "apply", "--root", node.root, cwd="/")
    assert "--advertise-address=10.0.0.1" in (node.data / "agent/pod-manifests/kube-apiserver.yaml").read_text()
