"""Control groups for a throwaway machine, on hosts with cgroup v1, v2 or both."""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from support.system import eventually

TOP = Path("/sys/fs/cgroup")
# That of eight processes. By default a whole control plane would get as much as one compiler, and fail its probes.
CPU_WEIGHT = {"cpu.shares": "8192", "cpu.weight": "800"}


@dataclass
class Membership:
    controllers: str  # Empty for cgroup v2.
    mount: Path
    group: Path


def only_v2():
    return (TOP / "cgroup.controllers").exists()


def memberships(pid="self"):
    """The group of a process in each hierarchy that is mounted here."""
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        mount = TOP if only_v2() and not controllers else TOP / (controllers.removeprefix("name=") or "unified")
        if (mount / "cgroup.procs").exists():
            yield Membership(controllers, mount, mount / path.lstrip("/"))


def create():
    """A new group in each hierarchy, with every controller that a kubelet wants."""
    groups = []
    for own in memberships():
        # In v2 a group that holds processes cannot hand controllers down, but the top one can.
        parent = TOP if only_v2() else own.group
        group = Path(tempfile.mkdtemp(prefix="podstage-test-", dir=parent))
        group.chmod(0o755)
        groups.append(group)
        if only_v2():
            wanted = {"cpu", "cpuset", "memory", "pids"} & set((TOP / "cgroup.controllers").read_text().split())
            (TOP / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in wanted))
        elif "cpuset" in own.controllers:
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (group / setting).write_text((parent / setting).read_text())
        for setting, value in CPU_WEIGHT.items():
            if (group / setting).exists():
                (group / setting).write_text(value)
    return groups


def joining(groups):
    """A command prefix that runs the rest inside `groups`."""
    script = 'until [ "$1" = -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"'
    return ["sh", "-c", script, "sh", *map(str, groups), "--"]


def remove(groups):
    def gone():
        for group in groups:
            for folder, _, _ in os.walk(group, topdown=False):
                with suppress(OSError):  # Busy until its last process has exited.
                    os.rmdir(folder)
        return not any(group.exists() for group in groups)

    eventually(gone, "the machine's control groups to empty")
