"""A private containerd, and ctr as the independent witness of what is in it."""

import itertools
import json
import os
import re
import socket
import subprocess
from pathlib import Path

from support.archives import program
from support.system import ENVIRONMENT, eventually, run

PINS = {"io.cattle.rke2.pinned": "pinned", "io.cri-containerd.pinned": "pinned"}
CONFIG = """
version = 2
root = "{root}"
state = "{state}"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]
[grpc]
  address = "{socket}"
[plugins."io.containerd.grpc.v1.cri".cni]
  conf_dir = "{state}/cni"
[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "{hosts}"
"""
container_numbers = itertools.count()


def parse_labels(text):
    """A value may hold commas itself."""
    return {} if text == "-" else dict(pair.split("=", 1) for pair in re.split(r",(?=[^,=]+=)", text))


class Containerd:
    """As a context manager it runs the daemon; without that, it is a client of whichever one has the socket."""

    def __init__(self, root, state, programs=None, hosts=None, extra_config=""):
        self.root, self.state = Path(root), Path(state)
        self.socket = self.state / "containerd.sock"
        self.programs = Path(programs) if programs else program("containerd").parent
        self.hosts = hosts or self.state / "certs.d"
        self.extra_config = extra_config
        self.process = None

    @classmethod
    def of(cls, node, **options):
        """On the node's own socket and data, as RKE2 or podstage would run it."""
        hosts = node.data / "agent/etc/containerd/certs.d"
        return cls(node.data / "agent/containerd", node.socket.parent, hosts=hosts, **options)

    def answers(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def start(self):
        self.state.mkdir(parents=True, exist_ok=True)
        config, log = self.state / "test.toml", self.state / "test.log"
        config.write_text(CONFIG.format(**vars(self)) + self.extra_config)
        environment = ENVIRONMENT | {"PATH": f"{self.programs}:{ENVIRONMENT['PATH']}"}
        with log.open("w") as stream:
            self.process = subprocess.Popen([self.programs / "containerd", "-c", config], stderr=stream, env=environment)
        eventually(lambda: self.answers() or self.process.poll() is not None, "containerd")
        assert self.process.poll() is None, log.read_text()
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(timeout=60)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def ctr(self, *arguments, **options):
        return run(self.programs / "ctr", "-a", self.socket, "-n", "k8s.io", *arguments, **options).stdout

    def import_archive(self, path, *options, **run_options):
        """Through containerd's client library, as RKE2 does. Newer ctrs have another way too, and call this one --local."""
        local = ["--local"] if "--local" in self.ctr("images", "import", "--help") else []
        self.ctr("images", "import", *local, *options, path, **run_options)

    def rows(self, *arguments):
        return [line.split() for line in self.ctr(*arguments).splitlines()[1:]]

    def images(self):
        """Each record's type, digest and labels, by name. What CRI adds a moment later is left out."""
        records = {}
        for name, kind, digest, *_, labels in self.rows("images", "ls"):
            labels = {key: value for key, value in parse_labels(labels).items() if key != "io.cri-containerd.image"}
            if not name.startswith("sha256:"):
                records[name] = {"type": kind, "digest": digest, "labels": labels}
        return records

    def pinned(self):
        """The pinned tags, without their digest aliases."""
        return {name for name, record in self.images().items() if "@" not in name and PINS.items() <= record["labels"].items()}

    def complete(self, unpacked=True):
        """The tags that have all their blobs, by `ctr images check`, and are unpacked or not."""
        rows = [row for row in self.rows("images", "check") if "@" not in row[0] and not row[0].startswith("sha256:")]
        return {row[0] for row in rows if row[3] == "complete" and row[-1] == json.dumps(unpacked)}

    def blobs(self):
        """Each blob's labels, by digest."""
        return {row[0]: parse_labels(row[-1]) if "=" in row[-1] else {} for row in self.rows("content", "ls")}

    def leftovers(self):
        """Leases, unfinished uploads and unfinished snapshots."""
        active = [row for row in self.rows("snapshots", "ls") if row[-1] == "Active"]
        return self.rows("leases", "ls") + self.rows("content", "active") + active

    def collect_garbage(self):
        self.ctr("leases", "create", "--id", "collect")
        self.ctr("leases", "delete", "--sync", "collect")

    def run(self, image, *command):
        """What the command prints in a container of the image."""
        name = f"podstage-test-{os.getpid()}-{next(container_numbers)}"
        places = ["--fifo-dir", self.state / "fifo", "--runc-root", self.state / "runc", "--cgroup", ""]
        return self.ctr("run", "--rm", *places, image, name, *command)
