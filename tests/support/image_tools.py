"""The programs with which people make archives, downloaded on first use."""

from support import debian
from support.cache import cached, download


def dockers():
    """A /usr folder each: `docker save` changed its layout in version 25."""
    return {
        "old": debian.from_suite("bookworm", "docker.io") / "usr",
        "new": debian.from_suite("trixie", "docker.io", "docker-cli") / "usr",
    }


def crane():
    def make(folder):
        download("micromamba", "create", "--yes", "--prefix", folder / "env", "--channel", "conda-forge", "crane=0.21")

    return cached("crane-0.21", make) / "env/bin/crane"


def download_all():
    dockers()
    crane()
