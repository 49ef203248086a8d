"""Air-gap tarballs in RKE2's shape that really boot: upstream Kubernetes, containerd and etcd under RKE2's names."""

import itertools
import re
from pathlib import Path

from support import archives, debian, go_modules, kubernetes
from support.archives import Image, Link, layer
from support.cache import cached
from support.system import run

FILE_NAME = f"rke2-images.linux-{archives.ARCHITECTURE}.tar.zst"
BUSYBOX = "docker.io/library/busybox:1.37"
ETCD_3_6 = "rancher/hardened-etcd:v3.6.7-from-source"
COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler", "kubectl")
SEARCH_PATH = {"Env": ["PATH=/usr/local/bin:/usr/sbin:/bin"]}
ADDON_COUNT = 13


def programs(folder, source, names):
    return {f"{folder}/{name}": source / name for name in names}


def shell_files():
    busybox = archives.program("busybox")
    applets = {f"bin/{name}": Link("busybox") for name in run(busybox, "--list").stdout.split()}
    return applets | {"bin/busybox": busybox, "tmp": None}


def base_layer():
    """A shell, glibc for etcd, and iptables for kube-proxy."""
    root = debian.machine_root()
    script = 'set -- /usr/sbin/xtables-nft-multi /usr/lib/*/xtables/*.so; ls "$@"; ldd "$@"; ls /lib/*/libresolv.so.2'
    paths = sorted(set(re.findall(r"/[\w./+-]+", run("chroot", root, "sh", "-c", script).stdout)))
    targets = run("chroot", root, "realpath", *paths).stdout.split()
    files = {path[1:]: root / target[1:] for path, target in zip(paths, targets)}
    for tool, variant in itertools.product(("iptables", "ip6tables"), ("", "-save", "-restore")):
        files[f"usr/sbin/{tool}{variant}"] = Link("xtables-nft-multi")
    return layer(shell_files() | files)


def core_images(minor, unused_programs=()):
    release, binaries, daemons = kubernetes.RELEASES[minor], kubernetes.binaries(minor), kubernetes.daemons()
    names, base = archives.release_names(release), base_layer()
    runtime = {
        **programs("bin", binaries, ("kubelet", "kubectl")),
        **programs("bin", kubernetes.containerd(minor), ("containerd", "containerd-shim-runc-v2", "ctr")),
        "bin/runc": archives.program("runc"),
        "charts/rke2-coredns.yaml": f"# A stand-in for the chart of {release}.\n",
    }
    components = programs("usr/local/bin", binaries, COMPONENTS + unused_programs)
    etcd = programs("usr/local/bin", daemons, ("etcd", "etcdctl", "etcdutl"))
    return [
        Image(f"rancher/rke2-runtime:{release.replace('+', '-')}", [layer(runtime)]),
        Image(names["hardened-kubernetes"], [base, layer(components)], SEARCH_PATH),
        Image(names["hardened-etcd"], [base, layer(etcd)], SEARCH_PATH),
        Image(names["mirrored-pause"], [layer(shell_files())], {"Entrypoint": ["/bin/sleep", "inf"]}),
    ]


def addon_images():
    """Ballast of 700 MB with the make-up of RKE2's add-ons: large Go programs, and distributions' small files."""
    root, binaries = debian.machine_root(), kubernetes.binaries("1.33")
    large = b"".join((binaries / name).read_bytes() for name in (*COMPONENTS, "kubeadm", "kubelet"))
    small = [path for path in sorted(root.glob("usr/**/*")) if not path.is_symlink() and path.is_file()]
    small = [path for path in small if path.stat().st_size < 100_000 and path.suffix != ".gz"]
    share = len(large) // ADDON_COUNT
    for number in range(ADDON_COUNT):
        files = {str(path.relative_to(root)): path for path in small[number::ADDON_COUNT]}
        program = {"usr/local/bin/addon": large[number * share : (number + 1) * share]}
        # The importer meets these before, between and after the core's layers, as blobs are in digest order.
        yield Image(f"rancher/addon-{number}:v1", [layer(shell_files()), layer(files), layer(program)])


def tarball(name, minor, images):
    def make(folder):
        archives.write_archive(folder / FILE_NAME, images())

    recipe = kubernetes.binaries(minor), Path(__file__).read_text()
    return cached(f"{name}-{minor}", make, recipe) / FILE_NAME


def bootable(minor="1.34"):
    """What a node of kubernetes.RELEASES[minor] needs, and BUSYBOX, which has glibc as the real one does."""
    busybox = BUSYBOX.removeprefix("docker.io/library/")
    return tarball("bootable", minor, lambda: [*core_images(minor), Image(busybox, [base_layer()])])


def etcd_3_6():
    """A tarball with ETCD_3_6 alone. No package has that version, so it is built from source."""
    return tarball("etcd-3.6", "1.34", lambda: [Image(ETCD_3_6, [layer({"usr/local/bin/etcd": go_modules.etcd("3.6.7")})], SEARCH_PATH)])


def benchmark():
    """A bootable 1.34 tarball of the size of RKE2's own: 17 images and 1.5 GB before compression."""
    return tarball("benchmark", "1.34", lambda: [*core_images("1.34", ("kubeadm", "kubelet")), *addon_images()])
