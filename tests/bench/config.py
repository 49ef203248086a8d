"""`config check` and `render` over many drop-ins, and the refusal of files past a limit. Times are whole processes'."""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from support.limits import PAST_A_LIMIT
from support.node import Node
from support.system import run

DROP_IN = """# Drop-in {n}
tls-san+: [name-{n}.example.com]
node-label+:
  - example.com/label-{n}=value
kube-apiserver-arg+:
  - service-account-issuer+=https://issuer-{n}.example.com
kube-apiserver-extra-env+:
  - VARIABLE_{n}=value
"""


def milliseconds(command, runs, status=0, clear=None):
    times = []
    for _ in range(runs):
        if clear:
            shutil.rmtree(clear, ignore_errors=True)
        start = time.perf_counter()
        run(*command, status=status)
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def drop_ins(folder, runs):
    print(f"{'drop-ins':>14}{'config check':>16}{'render':>12}")
    for count in (0, 20, 200, 1000, 2000):
        node = Node(folder / str(count))
        node.configure("node-name: one\nnode-ip: 192.0.2.1\n")
        for n in range(count):
            node.configure(DROP_IN.format(n=n), f"{n:04}.yaml")
        check = milliseconds(node.command("config", "check", "--strict"), runs)
        render = milliseconds(node.command("render", "--out", folder / "out"), runs, clear=folder / "out")
        print(f"{count:14}{check:13.1f} ms{render:9.1f} ms")


def limits(folder, runs):
    print(f"\n{'limit':>14}{'refused in':>16}{'memory':>12}")
    node = Node(folder / "limits")
    for name, text in PAST_A_LIMIT.items():
        node.configure(text)
        command = node.command("config", "check")
        kib = int(run("time", "--format=%M", *command, status=1).stderr.split()[-1])
        print(f"{name:>14}{milliseconds(command, runs, status=1):13.1f} ms{kib / 1024:8.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=21, help="of which the median is shown")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="podstage-bench-") as scratch:
        drop_ins(Path(scratch), options.runs)
        limits(Path(scratch), options.runs)
