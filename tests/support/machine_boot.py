"""The first process of a throwaway machine: mounts its root in the new namespaces, then becomes systemd."""

import ctypes
import os
import sys
from pathlib import Path

from support import cgroups
from support.machine import CONFINED, GLOBAL_SYSCTLS, VOLUMES

READ_ONLY, REMOUNT, BIND, RECURSIVE, SHARED = 0x1, 0x20, 0x1000, 0x4000, 0x100000
DETACH = 2
DEVICES = ("null", "zero", "full", "random", "urandom", "tty")

libc = ctypes.CDLL(None, use_errno=True)


def check(result, what):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)


def mount(source, target, kind="", flags=0, options=""):
    words = map(os.fsencode, (source, target, kind))
    check(libc.mount(*words, ctypes.c_ulong(flags), options.encode()), str(target))


def mount_new(kind, folder, flags=0, options=""):
    os.makedirs(folder, exist_ok=True)
    mount(kind, folder, kind, flags, options)


def mount_dev(console):
    mount_new("tmpfs", "dev", options="mode=755")
    for name in DEVICES:
        device = os.stat(f"/dev/{name}")
        os.mknod(f"dev/{name}", device.st_mode, device.st_rdev)
        os.chmod(f"dev/{name}", 0o666)
    mount_new("devpts", "dev/pts", options="newinstance,ptmxmode=666,mode=620,gid=5")
    os.symlink("pts/ptmx", "dev/ptmx")
    # The kubelet must be able to open it. Through a link, ProtectKernelLogs= would hide /dev/null.
    null = os.stat("/dev/null")
    os.mknod("dev/kmsg", null.st_mode, null.st_rdev)
    Path("dev/console").touch()
    mount(console, "dev/console", flags=BIND)


def mount_proc():
    """Of the sysctls, only those of the machine's own network can be written."""
    mount_new("proc", "proc")
    mount("proc/sys", "proc/sys", flags=BIND)
    mount("proc/sys/net", "proc/sys/net", flags=BIND)
    mount("", "proc/sys", flags=REMOUNT | BIND | READ_ONLY)
    for key in GLOBAL_SYSCTLS:
        stand_in = Path("run/sysctl", key)
        stand_in.parent.mkdir(parents=True, exist_ok=True)
        stand_in.write_text(Path("/proc/sys", key).read_text())
        mount(stand_in, f"proc/sys/{key}", flags=BIND)


def mount_sys():
    """The host's cgroup layout. Through the cgroup namespace, each hierarchy starts at the machine's own group."""
    mount_new("sysfs", "sys", READ_ONLY)
    if not cgroups.only_v2():
        mount_new("tmpfs", "sys/fs/cgroup", options="mode=755")
    for own in cgroups.memberships():
        options = f"none,{own.controllers}" if own.controllers.startswith("name=") else own.controllers
        mount_new("cgroup" if options else "cgroup2", own.mount.relative_to("/"), options=options)


def main(image, state):
    (state / "pid").write_text(os.readlink("/proc/self"))  # This is still the host's /proc.
    mount_new("overlay", state / "root", options=f"lowerdir={image},upperdir={state}/changes,workdir={state}/work")
    os.chdir(state / "root")
    for volume in VOLUMES:
        for folder in (volume, state / "volumes" / volume):
            os.makedirs(folder, exist_ok=True)
        mount(state / "volumes" / volume, volume, flags=BIND)
    mount_new("tmpfs", "run", options="mode=755")
    mount_dev(state / "console")
    mount_proc()
    mount_sys()
    check(libc.pivot_root(b".", b"."), "pivot_root")
    check(libc.umount2(b".", DETACH), "the host's root")
    os.chdir("/")
    mount("", "/", flags=RECURSIVE | SHARED)
    os.execvp(CONFINED[0], [*CONFINED, "container=podstage-test", "/lib/systemd/systemd"])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
