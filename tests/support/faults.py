"""Sees each system call by which podstage changes a file, and can kill it there or fail the call.

seccomp hands the calls of all threads to this process, one at a time. strace counts for each thread apart, so it
cannot aim at a call that another thread's comes before.
"""

import ctypes
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from support.system import ENVIRONMENT

KILL = "kill"
BY_CHANCE = r"(?<=/snapshots/)\d+|(?<=-spool/)\d+|(?<=/replaced-)[\w-]+"  # These parts of names differ from run to run.
# How each call names what it changes, by its arguments: p is a path, d a descriptor, f open's flags; - is neither.
CALLS = {
    "open": "pf", "openat": "dpf", "openat2": "dp", "creat": "p", "mkdir": "p", "mkdirat": "dp", "rmdir": "p",
    "unlink": "p", "unlinkat": "dp", "rename": "pp", "renameat": "dpdp", "renameat2": "dpdp", "link": "pp",
    "linkat": "dpdp", "symlink": "-p", "symlinkat": "-dp", "chmod": "p", "fchmod": "d", "fchmodat": "dp", "chown": "p",
    "lchown": "p", "fchown": "d", "fchownat": "dp", "truncate": "p", "ftruncate": "d", "fallocate": "d", "write": "d",
    "pwrite64": "d", "writev": "d", "pwritev": "d", "sendfile": "d", "copy_file_range": "--d", "utimensat": "dp",
    "fsync": "d", "fdatasync": "d", "syncfs": "d", "sync_file_range": "d",
}  # fmt: skip
RECEIVE, RESPOND, LET_IT_RUN, AT_FDCWD = 0xC0502100, 0xC0182101, 1, -100

libc = ctypes.CDLL(None, use_errno=True)
number_of = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name
NAMES = {number: name for name in CALLS if (number := number_of(name.encode())) >= 0}


@dataclass(frozen=True)
class Call:
    name: str
    path: str  # Below the root.
    source: str  # Of a rename or a link.
    nth: int  # Among the calls that agree in all else.


@dataclass
class Watched:
    calls: list = field(default_factory=list)
    status: int = 0
    stderr: str = ""


def spawn_filtered(command, stderr):
    """A filter stays with the thread that installs it, and with what that starts."""
    load_number, jump_if_equal, give, allow, notify = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
    tests = [(jump_if_equal, len(NAMES) - at, 0, number) for at, number in enumerate(NAMES)]
    steps = [(load_number, 0, 0, 0), *tests, (give, 0, 0, allow), (give, 0, 0, notify)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    set_filter, with_listener = 1, 8
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    listener = libc.syscall(number_of(b"seccomp"), set_filter, with_listener, program)
    assert listener >= 0, f"seccomp cannot be used here: {os.strerror(ctypes.get_errno())}"
    return listener, subprocess.Popen(command, stdout=stderr, stderr=stderr, env=ENVIRONMENT)


def paths_of(name, thread, arguments):
    """The files that a call changes, the target last; none if it only reads, or removes what is not there."""
    paths, folder = [], None
    for kind, argument in zip(CALLS[name], arguments):
        if kind == "d":
            descriptor = ctypes.c_int(argument).value
            folder = os.readlink(f"/proc/{thread}/" + ("cwd" if descriptor == AT_FDCWD else f"fd/{descriptor}"))
        elif kind == "p" and argument:
            with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
                text = os.pread(memory.fileno(), 4096, argument).partition(b"\0")[0].decode()
            paths.append(os.path.normpath(os.path.join(folder or "", text)))
        elif kind == "f" and not argument & (os.O_ACCMODE | os.O_CREAT):
            return []
    paths = paths or [folder]
    return [] if name.startswith("unlink") and not os.path.lexists(paths[0]) else paths


def watch_calls(node, *arguments, at=None, fault=None):
    """Run podstage to its end. The call `at` gets `fault`, which is KILL or an errno value."""
    watched, seen, makers, prefix = Watched(), Counter(), {}, f"{node.root}/"

    def identify(name, thread, arguments):
        try:
            paths = paths_of(name, thread, arguments)
        except (FileNotFoundError, ProcessLookupError):  # The thread has ended, or the descriptor is not open.
            return None
        paths = [re.sub(r"^/proc/self/fd/\d+", lambda own: os.readlink(own[0].replace("self", str(thread))), path) for path in paths]
        if not paths or not (paths[-1] + "/").startswith(prefix):
            return None
        if name.startswith(("rmdir", "unlink", "rename")):
            makers.pop(paths[0], None)
        if name.startswith("mkdir") and makers.setdefault(paths[0], thread) != thread:
            return None  # It has lost a race for that folder, so other runs lack this call.
        target, source = (re.sub(BY_CHANCE, "#", paths[end].removeprefix(prefix)) for end in (-1, 0))
        kind = ("rename" if name.startswith("rename") else name, target.removeprefix(str(node.root)), source if len(paths) > 1 else "")
        seen[kind] += 1
        return Call(*kind, seen[kind])

    with tempfile.TemporaryFile("w+") as stderr:
        with ThreadPoolExecutor(1) as filtered:
            listener, process = filtered.submit(spawn_filtered, node.command(*arguments), stderr).result()
        ended = os.pidfd_open(process.pid)
        while (ready := select.select([listener, ended], [], [], 300)[0]) and ended not in ready:
            notice = bytearray(80)
            try:
                fcntl.ioctl(listener, RECEIVE, notice)
                cookie, thread, _, number, _, _, *values = struct.unpack("QIIiIQ6Q", notice)
                call = identify(NAMES[number], thread, values)
                watched.calls += [call] if call else []
                if call and call == at and fault == KILL:
                    process.send_signal(signal.SIGKILL)
                    break
                error, flags = (-fault, 0) if call and call == at else (0, LET_IT_RUN)
                fcntl.ioctl(listener, RESPOND, struct.pack("QqiI", cookie, 0, error, flags))
            except (FileNotFoundError, InterruptedError):  # A signal has taken the call back.
                continue
        assert ready, "podstage hangs"
        watched.status = process.wait()
        os.close(listener)
        os.close(ended)
        stderr.seek(0)
        watched.stderr = stderr.read()
    return watched
