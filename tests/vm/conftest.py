from support import debian, kubernetes


def pytest_configure():
    kubernetes.download_all()
    debian.kernel()
