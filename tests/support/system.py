"""Running programs and waiting for them."""

import ctypes
import mmap
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PODSTAGE = Path(os.environ.get("PODSTAGE", SOURCE / "build/podstage")).resolve()
CLONE_NEWNET = 0x40000000
SANITIZER_FINDING = 86  # An exit status. The default, 1, is one that tests expect.
# Nothing of the caller's environment, such as a proxy, reaches a program under test.
ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "ASAN_OPTIONS": f"exitcode={SANITIZER_FINDING}",
    "UBSAN_OPTIONS": f"exitcode={SANITIZER_FINDING}",
}


def run(*command, status=0, env=None, timeout=300, **options):
    """Run a command to its end and check its exit status, unless `status` is None."""
    command = [str(word) for word in command]
    options.setdefault("text", True)
    done = subprocess.run(command, capture_output=True, env=ENVIRONMENT | (env or {}), timeout=timeout, **options)
    expected = status in (None, done.returncode) and done.returncode != SANITIZER_FINDING
    assert expected, f"{command} exited with {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def eventually(condition, what="the condition", limit=120):
    """Return the first true value of `condition`. The limit only ends a hung test; it measures nothing."""
    deadline = time.monotonic() + limit
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def isolate_network():
    """Move this process and all that it starts into a network of their own, with only loopback."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
        raise SystemExit("These tests cannot run here: they need root, for a network namespace.")
    run("ip", "link", "set", "lo", "up")


@contextmanager
def network_of(pid):
    with open("/proc/thread-self/ns/net") as own, open(f"/proc/{pid}/ns/net") as other:
        assert ctypes.CDLL(None).setns(other.fileno(), CLONE_NEWNET) == 0
        try:
            yield
        finally:
            ctypes.CDLL(None).setns(own.fileno(), CLONE_NEWNET)


def resident_mebibytes(pid, field="VmRSS"):
    """With "VmHWM", the most that it has ever had."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def settle_machine():
    """Before a measurement. A virtual machine's host takes free memory back, and its first use then costs seconds."""
    os.sync()
    mmap.mmap(-1, 4 * 2**30, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()
