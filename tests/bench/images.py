"""Importing a 1.5 GB archive into a fresh containerd: podstage, and RKE2's way emulated with zstd, tar and ctr."""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from support import archives, bundle, kubernetes
from support.cache import cached
from support.containerd import Containerd
from support.node import Node
from support.system import ENVIRONMENT, isolate_network, run, settle_machine

RELEASE, EARLIER = kubernetes.RELEASES["1.34"], kubernetes.RELEASES["1.33"]
MIB = 2**20
CONTAINERDS = {"1.6": lambda: None, "1.7": kubernetes.daemons, "2": kubernetes.containerd_2}


@contextmanager
def cold_node(archive, programs, over_grpc=False):
    """The archive is in the page cache, and containerd runs and is empty."""
    with tempfile.TemporaryDirectory(prefix="podstage-", dir="/var/tmp") as root:
        node = Node(root)
        node.images.mkdir(parents=True)
        node.archive = Path(shutil.copy(archive, node.images))
        node.configure("container-runtime-endpoint: /run/k3s/containerd/containerd.sock\n" if over_grpc else "")
        node.configure("disable-cloud-controller: true\n", "bench.yaml")  # The archive has no such image.
        with Containerd.of(node, programs=programs) as node.containerd:
            settle_machine()
            yield node


class Meter:
    """Seconds since its creation, and the processor time of containerd and of every child that has ended."""

    def __init__(self, node):
        self.daemon = Path(f"/proc/{node.containerd.process.pid}/stat")
        self.started, self.used = time.monotonic(), 0
        self.used = self.cpu()

    def seconds(self):
        return time.monotonic() - self.started

    def cpu(self):
        ticks = sum(map(int, self.daemon.read_text().rpartition(")")[2].split()[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK") + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - self.used


def with_podstage(node, release=RELEASE):
    meter, figures, usage = Meter(node), {}, node.root / "usage"
    command = ["time", "--output", usage, "--format", "%M %O", *node.command("preload", "--debug", "--release", release)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        lines = [(line, meter.seconds()) for line in process.stderr]
    figures |= {"synced": meter.seconds(), "cpu": meter.cpu()}
    assert process.returncode == 0, lines
    figures |= {"runtime": seconds for line, seconds in lines if line.startswith("unpacked the runtime")}
    (figures["time"],) = (seconds for line, seconds in lines if "the images are usable" in line)
    kilobytes, sectors = map(int, usage.read_text().split())
    return figures | {"memory": kilobytes / 1024, "written": sectors * 512 / MIB}


def from_archive(node, member, then):
    """Decompresses from the start, and only as far as the member."""
    script = f'zstd -dc "$0" | tar --extract --to-stdout --occurrence=1 "$1" | {then}'
    return run("sh", "-c", script, node.archive, member, cwd=node.data).stdout


def extract_runtime_as_rke2(node):
    """RKE2 opens the archive anew for the manifest, the config, a look at each layer's compression, and that layer."""
    saved = json.loads(from_archive(node, "manifest.json", "cat"))
    runtime = next(image for image in saved if "rke2-runtime" in image["RepoTags"][0])
    from_archive(node, runtime["Config"], "cat")
    for layer in runtime["Layers"]:
        from_archive(node, layer, "head --bytes=4 >/dev/null")
        from_archive(node, layer, "tar --extract")
    assert (node.data / "bin/containerd").exists()


def import_as_rke2(node, unpack):
    with subprocess.Popen(["zstd", "-dc", node.archive], stdout=subprocess.PIPE) as zstd:
        node.containerd.import_archive("-", *([] if unpack else ["--no-unpack"]), stdin=zstd.stdout)


def as_rke2(node, unpack):
    meter = Meter(node)
    extract_runtime_as_rke2(node)
    runtime = meter.seconds()
    import_as_rke2(node, unpack)
    figures = {"runtime": runtime, "time": meter.seconds(), "cpu": meter.cpu()}
    os.sync()
    return figures | {"synced": meter.seconds()}


def seconds_for(action):
    started = time.monotonic()
    action()
    return time.monotonic() - started


def one_round(archive, programs):
    """Yields the name of each way with its figures."""
    with cold_node(archive, programs) as node:
        yield "RKE2's way", as_rke2(node, unpack=True)
        expected = node.containerd.complete()
    with cold_node(archive, programs) as node:
        yield "podstage", with_podstage(node)
        assert node.containerd.complete() == node.containerd.pinned() == expected
        for _ in range(5):
            yield "podstage, restart", {"time": seconds_for(lambda: node.podstage("preload", "--release", RELEASE))}
    with cold_node(archive, programs) as node:
        yield "RKE2's way, no unpacking", as_rke2(node, unpack=False)
        yield "RKE2's way, restart", {"time": seconds_for(lambda: import_as_rke2(node, unpack=False))}
    with cold_node(archive, programs, over_grpc=True) as node:
        yield "podstage, gRPC alone", with_podstage(node)
        assert node.containerd.complete() == expected


def verdict(measure, value, target, met):
    print(f"{measure:54}{value:>26}   target {target:18}{'met' if met else 'MISSED'}", flush=True)


def speed(archive, programs, runs):
    samples = defaultdict(lambda: defaultdict(list))
    for _ in range(runs):
        for way, figures in one_round(archive, programs):
            for name, value in figures.items():
                samples[way][name].append(value)
    median = {way: {name: statistics.median(values) for name, values in figures.items()} for way, figures in samples.items()}
    for way, figures in median.items():
        others = "".join(f"  {name} {figures[name]:5.1f} s" for name in ("runtime", "synced", "cpu") if name in figures)
        print(f"{way:26}{figures['time']:7.3f} s ({min(samples[way]['time']):.3f} to {max(samples[way]['time']):.3f}){others}")
    rke2, ours, grpc = median["RKE2's way"], median["podstage"], median["podstage, gRPC alone"]
    restart, again = median["podstage, restart"]["time"], median["RKE2's way, restart"]["time"]
    memory = max(ours["memory"], grpc["memory"])
    verdict("All images unpacked", f"{rke2['time'] / ours['time']:.2f}x", "4x", rke2["time"] >= 4 * ours["time"])
    print(f"Until podstage has also synced them, which RKE2 never does: {rke2['time'] / ours['synced']:.2f}x")
    verdict("Share of RKE2's processor time", f"{ours['cpu'] / rke2['cpu']:.2f}", "0.5", 2 * ours["cpu"] <= rke2["cpu"])
    verdict("Over gRPC alone", f"{rke2['time'] / grpc['time']:.2f}x", "1.5x", rke2["time"] >= 1.5 * grpc["time"])
    verdict("Runtime usable", f"{rke2['runtime'] / ours['runtime']:.2f}x", "over 1x", ours["runtime"] < rke2["runtime"])
    verdict("Restart", f"{restart * 1000:.0f} ms, {again / restart:.0f}x", "100 ms", restart <= 0.1)
    verdict("Peak memory, placed and over gRPC", f"{ours['memory']:.0f} and {grpc['memory']:.0f} MiB", "96 MiB", memory <= 96)


def size_below(folder):
    return sum(path.lstat().st_blocks for path in folder.rglob("*")) * 512 / MIB


def upgrade(programs):
    """The runtime and Kubernetes change; etcd's layers and the add-ons stay. New are blobs, snapshots and the runtime."""
    earlier = bundle.tarball("earlier", "1.33", lambda: [*bundle.core_images("1.33"), *bundle.addon_images()])
    following = bundle.benchmark()
    with cold_node(earlier, programs) as node:
        with_podstage(node, EARLIER)
        kept = [node.containerd.root, node.data / "data"]
        before = sum(map(size_below, kept))
        shutil.copy(following, node.archive)
        os.sync()
        figures = with_podstage(node)
        new = sum(map(size_below, kept)) - before
    measure = f"Next release, in {figures['time']:.1f} s: written of what is new"
    verdict(measure, f"{figures['written']:.0f} of {new:.0f} MiB", "no more", figures["written"] < new * 1.01)


def synthetic_archive(count, layer_size):
    """The release's images and `count` more, each with a layer of its own, cut from a Go program."""

    def make(folder):
        program = (kubernetes.binaries() / "kube-apiserver").read_bytes()
        layers = (archives.layer({"program": program[number:][:layer_size]}) for number in range(count))
        images = [archives.Image(f"site/app-{number}:v1", [layer]) for number, layer in enumerate(layers)]
        archives.write_archive(folder / bundle.FILE_NAME, archives.release_images(RELEASE) + images)

    return cached(f"synthetic-{count}-{layer_size}", make) / bundle.FILE_NAME


def scale(programs):
    series = {"size": ((20, 8_000_000), (20, 80_000_000)), "images": ((50, 1_000_000), (500, 1_000_000))}
    for name, shapes in series.items():
        figures = []
        for shape in shapes:
            with cold_node(synthetic_archive(*shape), programs) as node:
                figures.append(with_podstage(node))
        small, large = figures
        memory = f"{small['memory']:.0f} to {large['memory']:.0f} MiB"
        verdict(f"Ten times the {name}: peak memory", memory, "within 10%", large["memory"] <= 1.1 * small["memory"])
        seconds = f"{small['time']:.1f} to {large['time']:.1f} s"
        verdict(f"Ten times the {name}: time", seconds, "within 12x", large["time"] <= 12 * small["time"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--containerd", default="1.6", help="1.6 (Debian 12's), 1.7, 2, or a folder with containerd and ctr")
    parser.add_argument("--archive", type=Path, help=f"for the speed part: another archive of {RELEASE}")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=("speed", "upgrade", "scale"))
    parser.add_argument("--without-sha", action="store_true", help="no program uses an x86 processor's SHA instructions")
    options = parser.parse_args()
    if options.without_sha:
        ENVIRONMENT.update(OPENSSL_ia32cap=":~0x20000000", GODEBUG="cpu.sha=off")
    kubernetes.download_all()
    programs = CONTAINERDS.get(options.containerd, lambda: Path(options.containerd).resolve())()
    isolate_network()
    print(run(Containerd("", "", programs).programs / "containerd", "--version").stdout, end="")
    parts = {
        "speed": lambda: speed(options.archive or bundle.benchmark(), programs, options.runs),
        "upgrade": lambda: upgrade(programs),
        "scale": lambda: scale(programs),
    }
    for name in [options.only] if options.only else parts:
        parts[name]()


if __name__ == "__main__":
    main()
