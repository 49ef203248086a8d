"""Archives that are small on the disk and large to read: the time at growing sizes, and how soon SIGTERM ends it."""

import signal
import subprocess
import tempfile
import time
from pathlib import Path

from support import archives
from support.image_node import image_node
from support.system import ENVIRONMENT, isolate_network


def empty_objects(count):
    return archives.tar({"manifest.json": b"[" + b"{}," * count + b"{}]"})


KINDS = {
    "objects in manifest.json": (empty_objects, (160_000, 640_000, 1_900_000, 6_000_000)),
    "small files": (archives.many_files, (50_000, 100_000, 190_000, 210_000)),
}


def seconds(node, archive, stop_after=None):
    """Of a whole pass, or from the signal to the end."""
    archive.touch()
    start = time.perf_counter()
    with subprocess.Popen(node.command("preload"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=ENVIRONMENT) as process:
        if stop_after:
            time.sleep(stop_after)
            start = time.perf_counter()
            process.send_signal(signal.SIGTERM)
    return time.perf_counter() - start


if __name__ == "__main__":
    isolate_network()
    with tempfile.TemporaryDirectory(prefix="podstage-") as scratch, image_node(Path(scratch, "node")) as node:
        node.preload()
        print(f"{'':>36}{'pass':>10}{'after SIGTERM':>16}")
        for name, (content, counts) in KINDS.items():
            for count in counts:
                archives.write(archive := node.images / "odd.tar.zst", content(count))
                whole = seconds(node, archive)
                slowest = max(seconds(node, archive, whole * share) for share in (0.25, 0.5, 0.75))
                print(f"{count:>10} {name:<25}{whole:8.2f} s{slowest:14.2f} s")
