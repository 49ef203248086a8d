"""A snapshot of a large database beside `etcdctl snapshot save`, and the memory of a save, an upload and a restore."""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import yaml

from bench.images import verdict
from support import kubernetes, s3
from support.archives import write_rke2_archive
from support.etcd import Etcd
from support.node import Node
from support.system import isolate_network, run, settle_machine


def timed(action):
    settle_machine()
    started = time.monotonic()
    action()
    return time.monotonic() - started


def measure(node, what, *arguments):
    started = time.monotonic()
    done = run("time", "--format=%M", *node.command("etcd-snapshot", *arguments))
    print(f"  {what}: {time.monotonic() - started:.1f} s, peak memory {int(done.stderr.split()[-1]) / 1024:.0f} MiB", flush=True)
    return done.stdout.strip()


def one_size(scratch, megabytes, runs):
    node = Node(scratch / "node")
    node.configure("node-name: one\nnode-ip: 127.0.0.1\n")
    write_rke2_archive(node.images)
    node.podstage("apply")
    folder = node.data / "server/db/snapshots"
    print(f"A database of {megabytes} MB")
    with Etcd(node) as etcd, s3.S3Server(scratch / "s3") as bucket:
        for number in range(megabytes):
            etcd.ctl("put", f"ballast-{number}", input=os.urandom(500_000).hex())
        theirs, ours = [], []
        for _ in range(runs):
            theirs.append(timed(lambda: etcd.ctl("snapshot", "save", scratch / "by-etcdctl")))
            (scratch / "by-etcdctl").unlink()
            ours.append(timed(lambda: node.podstage("etcd-snapshot", "save")))
            shutil.rmtree(folder)
        mine, other = statistics.median(ours), statistics.median(theirs)
        verdict(f"  A save takes {mine:.2f} s, and etcdctl {other:.2f} s", f"{mine / other:.2f}x", "1.2x", mine <= 1.2 * other)
        zipped = measure(node, "save, compressed", "save", "--snapshot-compress")
        measure(node, "save", "save")
        node.configure(yaml.safe_dump(bucket.settings), "s3.yaml")
        uploaded = measure(node, "save and upload", "save")
        etcd.__exit__()
        (folder / uploaded).unlink()
        measure(node, "restore from S3", "restore", uploaded)
        measure(node, "restore from a zip file", "restore", zipped)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    kubernetes.daemons()
    s3.program()
    isolate_network()
    for megabytes in (100, 1000):
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            one_size(Path(scratch), megabytes, options.runs)


if __name__ == "__main__":
    main()
