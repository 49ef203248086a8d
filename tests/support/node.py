"""A scratch folder that podstage treats as a node, through --root."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import yaml

from support.system import ENVIRONMENT, PODSTAGE, SANITIZER_FINDING, run

DATA = "/var/lib/rancher/rke2"
CONFIG = "/etc/rancher/rke2/config.yaml"


class Node:
    def __init__(self, root):
        self.root = Path(root)
        self.data = self / DATA
        self.images = self.data / "agent/images"
        self.manifests = self.data / "agent/pod-manifests"
        self.socket = self / "/run/k3s/containerd/containerd.sock"

    def __truediv__(self, node_path):
        return self.root / str(node_path).lstrip("/")

    def write(self, node_path, content):
        path = self / node_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def configure(self, text, drop_in=None):
        return self.write(f"{CONFIG}.d/{drop_in}" if drop_in else CONFIG, text)

    def arguments(self, pod):
        """Those in the pod's manifest."""
        return yaml.safe_load((self.manifests / f"{pod}.yaml").read_text())["spec"]["containers"][0]["args"]

    def command(self, *arguments):
        return [str(word) for word in (PODSTAGE, *arguments, "--root", self.root)]

    def podstage(self, *arguments, **options):
        return run(*self.command(*arguments), **options)

    def report(self, *arguments, **options):
        return json.loads(self.podstage(*arguments, "--json", **options).stdout)

    def traced(self, call, *arguments):
        """Runs podstage; the result's `calls` are strace's lines for that system call."""
        log = self.root.with_name("calls")
        strace = ["strace", "--follow-forks", "--decode-fds", f"--trace={call}", "--output", log]
        done = run(*strace, *self.command(*arguments), env={"LSAN_OPTIONS": "detect_leaks=0"})  # That needs ptrace itself.
        done.calls = log.read_text()
        return done

    @contextmanager
    def running(self, *arguments, env=None, show_log=True):
        """A long-lived podstage; the process's `log()` is what it has said so far."""
        log = self.root.with_name(f"{self.root.name}-{arguments[0]}.log")
        with log.open("w") as stream:
            process = subprocess.Popen(self.command(*arguments), stderr=stream, env=ENVIRONMENT | (env or {}))
        process.log = log.read_text
        try:
            yield process
        finally:
            process.terminate()
            process.wait(timeout=60)
            if show_log:
                print(process.log())
            assert process.returncode != SANITIZER_FINDING

    def snapshot(self):
        """Identity of each file but containerd's own: equal snapshots mean that nothing was written."""
        foreign = (self.data / "agent/containerd", self / "run")
        return {
            str(path.relative_to(self.root)): (path.lstat().st_ino, path.lstat().st_ctime_ns)
            for path in self.root.rglob("*")
            if (path.is_symlink() or not path.is_dir()) and not any(path.is_relative_to(top) for top in foreign)
        }
