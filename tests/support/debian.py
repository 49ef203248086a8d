"""Debian packages that the tests use without installing them, from the mirror that this machine's apt uses."""

import tempfile
from pathlib import Path

from support.cache import cached, download
from support.system import run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# What a small cloud image has, and the libraries that podstage's package depends on.
MACHINE_PACKAGES = """
    systemd dbus kmod procps iproute2 iptables containernetworking-plugins ca-certificates cloud-init rpm zstd
    libarchive13 libcurl4 libfmt9 libgrpc++1.51 libprotobuf32 libre2-9 libspdlog1.10 libtomlplusplus3 libyaml-cpp0.7
""".split()


def mirror():
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").stdout.split()
    assert mirrors, "apt knows no Debian mirror: run apt-get update"
    return mirrors[0]


def from_suite(suite, *packages):
    """The unpacked files of packages from a newer Debian. Its Go programs also run on Debian 12."""

    def make(folder):
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "lists/partial").mkdir(parents=True)
            Path(scratch, "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror()} {suite} main\n")
            apt = [
                "apt-get",
                f"-oDir::Etc::SourceList={scratch}/sources.list",
                "-oDir::Etc::SourceParts=-",
                f"-oDir::State::Lists={scratch}/lists",
                f"-oDir::Cache={scratch}",
                "-oAPT::Sandbox::User=root",
            ]
            download(*apt, "update", "--error-on=any")
            download(*apt, "download", *packages, cwd=scratch)
            for package in Path(scratch).glob("*.deb"):
                run("dpkg-deb", "--extract", package, folder)

    return cached(suite, make, recipe=packages)


def kernel():
    """The files of Debian's cloud kernel, which has NVMe and ext4 built in."""

    def make(folder):
        package = run("apt-cache", "depends", "linux-image-cloud-amd64").stdout.split("Depends:")[1].split()[0]
        download("apt-get", "-oAPT::Sandbox::User=root", "download", package, cwd=folder)
        run("dpkg-deb", "--extract", *folder.glob("*.deb"), folder)

    return cached("kernel", make)


def machine_root():
    """The root file system of a fresh Debian 12 machine."""

    def make(folder):
        download(
            *("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=apt", "--format=directory"),
            f"--include={','.join(MACHINE_PACKAGES)}",
            *("bookworm", folder, mirror()),
        )

    return cached("machine-root", make, recipe=MACHINE_PACKAGES)
