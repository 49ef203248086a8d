"""The role, with real Ansible. In place of ssh, a script enters the machine."""

import json
import re
import shlex

import pytest
import yaml

from support import cgroups
from support.cluster import package
from support.machine import CONFINED
from support.pages import blocks
from support.system import SOURCE, run


def entry_to(node, folder):
    command = *cgroups.joining(own.group for own in cgroups.memberships(node.pid)), "nsenter", "--all", f"--target={node.pid}", *CONFINED
    script = folder / f"enter-{node.name}"
    script.write_text(f'#!/bin/sh\nfor last; do :; done\nexec {shlex.join(map(str, command))} sh -c "$last"\n')
    script.chmod(0o755)
    return {"ansible_ssh_executable": str(script), "ansible_ssh_transfer_method": "piped", "ansible_python_interpreter": "python3"}


@pytest.mark.deep
def test_the_role_brings_up_a_server_and_a_worker_and_plans_before_it_changes(new_node, tmp_path):
    server = new_node("first", install=False).boot()
    worker = new_node("hand", peer=server, install=False).boot()
    worker.connect(server)
    inventory = {group: {"hosts": {node.name: entry_to(node, tmp_path)}} for group, node in (("servers", server), ("workers", worker))}
    (tmp_path / "inventory.json").write_text(json.dumps(inventory))
    (play,) = yaml.safe_load(blocks("docs/install.md", "Ansible", "yaml")[0].replace("10.0.0.1", server.address))
    play["vars"] |= {"podstage_package": str(package()), "podstage_archives": [str(server.tarball)], "podstage_release": server.release}
    play["vars"]["vault_token"] = "hunter2-token"
    play["become"] = False  # The machines have no sudo, and are entered as root.

    def run_play(*options, status=0):
        (tmp_path / "play.json").write_text(json.dumps([play]))
        settings = {"ANSIBLE_ROLES_PATH": str(SOURCE / "packaging/ansible/roles"), "HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}
        said = run("ansible-playbook", "-i", "inventory.json", "play.json", *options, cwd=tmp_path, env=settings, input="", status=status, timeout=900).stdout
        assert "hunter2" not in said
        return said, sum(map(int, re.findall(r"changed=(\d+)", said)))

    assert run_play("--check")[1] > 0 and not server.exists("/usr/bin/podstage")
    run_play("--diff")
    server.wait_ready(worker.name)
    assert run_play()[1] == run_play("--check")[1] == 0

    before = server.containers(), worker.containers()
    play["vars"]["podstage_config"]["kube-proxy-arg"] = ["v=2"]
    assert "+ --v=2" in run_play("--check", "--diff")[0]
    play["vars"]["podstage_config"]["node-ip"] = "no-address"
    assert "50-ansible.yaml" in run_play(status=2)[0]
    assert (server.containers(), worker.containers()) == before and server.report("status")["changes"]["state"] == "applied"
    del play["vars"]["podstage_config"]["node-ip"]
    run_play()
    assert all("--v=2" in node.sh("pgrep -a kube-proxy").stdout for node in (server, worker))
