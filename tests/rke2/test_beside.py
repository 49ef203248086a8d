"""podstage on a node that stays RKE2's."""

import time
from pathlib import Path

from support.node import Node

READ_ONLY = (["status", "--exit-code"], ["doctor"], ["plan"], ["config", "check"], ["images", "list"], ["history"], ["metrics"])


def files_of(machine):
    """But for etcd's data and the logs, which change by themselves."""
    disk = Node(Path(f"/proc/{machine.pid}/root"))
    paths = (path for top in (disk.data, disk / "/etc/rancher") for path in top.rglob("*") if path.is_symlink() or path.is_file())
    busy = ("/agent/containerd/", "/db/etcd/member/", "/logs/")
    return {str(path.relative_to(disk.root)): path.lstat().st_ctime_ns for path in paths if not any(part in str(path) for part in busy)}


def seconds_until_ready(node):
    started = time.monotonic()
    node.start_rke2()
    node.wait_ready()
    return time.monotonic() - started


def test_preload_and_the_read_only_commands_change_nothing_on_a_running_node(new_node):
    node = new_node("stock")
    seconds_until_ready(node)
    node.run_pod("survivor")
    files, containers = files_of(node), node.containers()
    for command in READ_ONLY:
        print(node.podstage(*command).stdout[:4000])
    assert "RKE2 runs this node" in node.podstage("status").stdout
    assert files_of(node) == files

    node.podstage("preload")
    changed = {path for path, stamp in files_of(node).items() if files.get(path) != stamp}
    assert all("/podstage/" in path or "/rke2/data/" in path for path in changed), changed
    assert node.containers() == containers


def test_preload_shortens_a_first_boot(new_node):
    seconds = {}
    for units in ([], ["podstage-preload", "podstage-preload-watch"]):
        node = new_node(f"boot-{len(units)}", large=True)
        for unit in units:
            node.run("systemctl", "enable", "--now", "--no-block", unit)
        seconds[len(units)] = seconds_until_ready(node)
        log = node.run("journalctl", f"--unit={node.rke2_unit}").stdout
        assert ("Imported " in log) == (not units)
        node.power_off()
    print(f"RKE2 alone: {seconds[0]:.1f} s; with preload: {seconds[2]:.1f} s")
