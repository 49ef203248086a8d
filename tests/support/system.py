"""Running programs and waiting for them."""

import ctypes
import os
import subprocess
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PODSTAGE = Path(os.environ.get("PODSTAGE", SOURCE / "build/podstage")).resolve()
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
    clone_newnet = 0x40000000
    if ctypes.CDLL(None).unshare(clone_newnet) != 0:
        raise SystemExit("These tests cannot run here: they need root, for a network namespace.")
    run("ip", "link", "set", "lo", "up")
