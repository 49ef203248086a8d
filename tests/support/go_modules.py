"""Programs of which no package has the wanted version, built from their Go modules. Each takes minutes, once."""

import json
import re
import shutil
import tempfile
from pathlib import Path

from support.cache import cached, download

KUBERNETES_PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet")


def go(*arguments, **options):
    program = shutil.which("go") or "/usr/local/go/bin/go"
    return download("env", "CGO_ENABLED=0", "GOFLAGS=-mod=mod", program, *arguments, **options).stdout


def source(module, version):
    with tempfile.TemporaryDirectory() as scratch:
        return Path(json.loads(go("mod", "download", "-json", f"{module}@{version}", cwd=scratch))["Dir"])


def build(name, module, version, commands, replacements=lambda go_mod: [], flags=()):
    def make(folder):
        with tempfile.TemporaryDirectory() as scratch:
            go_mod = Path(go("list", "-m", "-f={{.GoMod}}", f"{module}@{version}", cwd=scratch).strip()).read_text()
            language = re.search(r"^go \S+", go_mod, re.MULTILINE)[0]
            lines = ["module programs", language, f"require {module} {version}", *replacements(go_mod)]
            Path(scratch, "go.mod").write_text("\n".join(lines) + "\n")
            go("build", *flags, "-o", folder, *(f"{module}/{command}".rstrip("/") for command in commands), cwd=scratch)

    return cached(f"{name}-{version}", make)


def containerd(version):
    commands = [f"cmd/{name}" for name in ("containerd", "containerd-shim-runc-v2", "ctr")]
    stamp = f"-ldflags=-s -X github.com/containerd/containerd/v2/version.Version=v{version}"
    return build("containerd", "github.com/containerd/containerd/v2", f"v{version}", commands, flags=[stamp])


def etcd(version):
    return build("etcd", "go.etcd.io/etcd/server/v3", f"v{version}", [""], flags=["-ldflags=-s"]) / "server"


def kubernetes(version):
    """Not optimised, as they only have to print their help and read their settings."""

    def published_parts(go_mod):
        parts = re.findall(r"(k8s\.io/\S+) => \./staging/", go_mod)
        return [f"replace {part} => {part} v0{version[1:]}" for part in parts]

    commands = [f"cmd/{name}" for name in KUBERNETES_PROGRAMS]
    flags = ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s"]
    return build("kubernetes", "k8s.io/kubernetes", f"v{version}", commands, published_parts, flags)
