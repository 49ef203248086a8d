"""Fills the cache with all that the node tests download or assemble, so that CI can do it while it compiles."""

from support import bundle, image_tools, kubernetes

if __name__ == "__main__":
    kubernetes.download_all()
    image_tools.download_all()
    for minor in kubernetes.RELEASES:
        bundle.bootable(minor)
