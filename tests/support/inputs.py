"""Fills the cache with all that the node tests download or assemble, so that CI can do it while it compiles."""

from support import bundle, charts, image_tools, kubernetes, s3

if __name__ == "__main__":
    kubernetes.download_all()
    image_tools.download_all()
    s3.program()
    for minor in kubernetes.RELEASES:
        bundle.bootable(minor)
    charts.tarball()
