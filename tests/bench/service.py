"""The service at rest and over many reloads, under --root and beside a running containerd."""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from support import archives
from support.containerd import Containerd
from support.node import Node
from support.system import eventually, isolate_network


def resident_mib(process):
    line = next(line for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if line.startswith("VmRSS"))
    return int(line.split()[1]) / 1024


def descriptors(process):
    return len(os.listdir(f"/proc/{process.pid}/fd"))


def cpu_milliseconds(process):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e6


def at_rest(what, service, seconds):
    time.sleep(3)  # Lets the last pass's events and timers end.
    before = cpu_milliseconds(service)
    time.sleep(seconds)
    used = max(0, cpu_milliseconds(service) - before)
    print(f"{what}: {resident_mib(service):.1f} MiB, {descriptors(service)} descriptors, {used:.1f} ms of CPU in {seconds} s")


def until_written(node, level, pause=0):
    """Milliseconds from starting `podstage reload` until the manifest has its final name."""
    node.configure(f"kube-scheduler-arg: [v={level}]\n", "level.yaml")
    time.sleep(pause)
    started = time.time()
    node.podstage("reload")
    return 1000 * ((node.manifests / "kube-scheduler.yaml").stat().st_ctime - started)


def show(what, times):
    print(f"{what}, until the manifest is written: median {statistics.median(times):.0f} ms, longest {max(times):.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reloads", type=int, default=1000)
    parser.add_argument("--rest", type=int, default=20, help="seconds")
    options = parser.parse_args()
    isolate_network()
    with tempfile.TemporaryDirectory(prefix="podstage-") as folder:
        node = Node(Path(folder, "node"))
        node.configure("node-name: one\nnode-ip: 10.0.0.1\n")
        archives.write_rke2_archive(node.images, real=True)
        with Containerd.of(node) as containerd, node.running("server", show_log=False) as service:
            eventually(lambda: "ready after" in service.log())
            at_rest("idle after a first start", service, options.rest)
            site = archives.image("example.com/site:1", os.urandom(200 << 20))
            archives.write_archive(node.images / "site.tar.zst", [site])
            eventually(lambda: site.name in containerd.complete())
            at_rest("idle after importing 200 MiB", service, options.rest)
            show("a reload of an idle service", [until_written(node, 10 + turn, pause=1) for turn in range(15)])
            times = []
            for part in (options.reloads // 10, options.reloads - options.reloads // 10):
                times += [until_written(node, (len(times) + turn) % 9) for turn in range(part)]
                at_rest(f"idle after {len(times)} reloads", service, 1)
            show("reloads back to back", times)


if __name__ == "__main__":
    main()
