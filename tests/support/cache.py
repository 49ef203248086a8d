"""Downloads and other slow inputs of the tests, made once and kept outside the checkout."""

import fcntl
import hashlib
import os
import shutil
from pathlib import Path

from support.system import run

CACHE = Path(os.environ.get("PODSTAGE_TEST_CACHE", "/var/cache/podstage-tests"))


def cached(name, make, recipe=None):
    """The folder `name`, which `make(folder)` fills unless an earlier run did. A new `recipe` makes a new folder."""
    if recipe is not None:
        name += "-" + hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    folder, finished = CACHE / name, CACHE / f"{name}.done"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished.exists() and folder.exists()):
            finished.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            finished.touch()
    return folder


def download(*command, **options):
    """Run a package manager. Unlike a program under test, it needs the caller's proxies and certificates."""
    return run(*command, env=dict(os.environ), timeout=3600, **options)
