"""A real S3 server, SeaweedFS, and curl as the independent witness of what is in it."""

import json
import re
import shutil
import subprocess

from support.cache import cached, download
from support.system import ENVIRONMENT, eventually, run

ACCESS_KEY, SECRET_KEY, BUCKET, PORT = "tester", "a/secret+key", "backups", 8333


def program():
    def make(folder):
        download(shutil.which("micromamba"), "create", "--yes", "--prefix", folder / "env", "--channel", "conda-forge", "seaweedfs=4.18")

    return cached("seaweedfs-4.18", make) / "env/bin/weed"


class S3Server:
    """On loopback, with one bucket. With the stem of a certificate, the next port has TLS."""

    def __init__(self, folder, certificate=None):
        self.folder, self.certificate, self.process = folder, certificate, None
        self.settings = {"etcd-s3": True, "etcd-s3-endpoint": f"127.0.0.1:{PORT}", "etcd-s3-insecure": True, "etcd-s3-bucket": BUCKET}
        self.settings |= {"etcd-s3-access-key": ACCESS_KEY, "etcd-s3-secret-key": SECRET_KEY}

    def __enter__(self):
        self.folder.mkdir()
        identity = {"name": "tester", "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [program(), "server", "-ip=127.0.0.1", "-dir=.", "-volume.max=100", "-master.telemetry=false", "-s3", "-s3.config=s3.json"]
        if self.certificate:
            command += [f"-s3.port.https={PORT + 1}", f"-s3.cert.file={self.certificate}.crt", f"-s3.key.file={self.certificate}.key"]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, env=ENVIRONMENT)
        eventually(lambda: self.process.poll() is not None or self.curl("", "--request", "PUT", status=None).returncode == 0, "S3")
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def curl(self, key, *arguments, **options):
        signed = ("--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{ACCESS_KEY}:{SECRET_KEY}", "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD")
        return run("curl", "--silent", "--fail", *signed, *arguments, f"http://127.0.0.1:{PORT}/{BUCKET}/{key}", **options)

    def keys(self):
        return re.findall("<Key>(.*?)</Key>", self.curl("").stdout)
