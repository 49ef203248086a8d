"""Debian's docker-registry on loopback, a token service for it, and a relay that can misbehave."""

import base64
import gzip
import http.client
import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from support.archives import OCI, compact, index_of, program, sha256
from support.system import ENVIRONMENT, eventually, run

USER, PASSWORD, IDENTITY_TOKEN = "robot", 'pa:ss "w\\ord" é', "refresh+me"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def make_certificate(folder):
    """A self-signed certificate that serves as authority, server, client and token signer. Returns it and its key."""
    certificate, key = Path(folder, "registry.crt"), Path(folder, "registry.key")
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=registry.test", "-addext",
        "subjectAltName=IP:127.0.0.1,DNS:registry.test", "-out", certificate, "-keyout", key)
    return certificate, key


class Registry:
    """One daemon. Those that share `folder` hold the same images; push through one without TLS or authentication."""

    def __init__(self, folder, auth=None, tls=None):
        self.port = free_port()
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        settings = {
            "version": "0.1",
            "log": {"level": "error", "accesslog": {"disabled": True}},
            "storage": {"filesystem": {"rootdirectory": str(Path(folder, "storage"))}},
            "http": {"addr": self.host, "relativeurls": True, **({"tls": tls} if tls else {})},
            **({"auth": auth} if auth else {}),
        }
        self.config = Path(folder, f"registry-{self.port}.yml")
        self.config.write_text(json.dumps(settings, default=str))

    def __enter__(self):
        command = [program("docker-registry"), "serve", self.config]
        self.process = subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        eventually(lambda: self.process.poll() is not None or listens(self.port), "the registry")
        assert self.process.poll() is None, f"docker-registry refused {self.config.read_text()}"
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.host)
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return response.status, dict(response.getheaders()), response.read()

    def put(self, repository, kind, data, tag=None):
        """Store a blob, a manifest or an index; returns its descriptor."""
        descriptor = {"mediaType": OCI + kind, "digest": f"sha256:{sha256(data)}", "size": len(data)}
        if kind.startswith(("manifest", "index")):
            path = f"/v2/{repository}/manifests/{tag or descriptor['digest']}"
        else:
            upload = self.request("POST", f"/v2/{repository}/blobs/uploads/")[1]["Location"]
            path = f"{upload}&digest={descriptor['digest']}"
        status, _, body = self.request("PUT", path, data, {"Content-Type": descriptor["mediaType"]})
        assert status == 201, body
        return descriptor

    def push(self, image, name=None, tagged=True):
        """Store a support.archives.Image, under its own name or another; returns its manifest's descriptor."""
        repository, _, tag = (name or image.name).rpartition(":")
        layers = [self.put(repository, "layer.v1.tar+gzip", gzip.compress(data, 1, mtime=0)) for data in image.layers]
        config = self.put(repository, "config.v1+json", image.config)
        manifest = {"schemaVersion": 2, "mediaType": OCI + "manifest.v1+json", "config": config, "layers": layers}
        return self.put(repository, "manifest.v1+json", compact(manifest), tag if tagged else None)

    def push_index(self, images, name):
        repository, _, tag = name.rpartition(":")
        manifests = [
            self.push(image, name, tagged=False) | {"platform": {"os": "linux", "architecture": image.architecture}}
            for image in images
        ]
        return self.put(repository, "index.v1+json", index_of(manifests), tag)


def basic_auth(folder):
    """The `auth` setting of a Registry that wants USER and PASSWORD."""
    run("htpasswd", "-cbB", "-C", "4", Path(folder, "htpasswd"), USER, PASSWORD)
    return {"htpasswd": {"realm": "test", "path": Path(folder, "htpasswd")}}


@contextmanager
def serving(answer):
    """A web server on loopback. `answer(request)` gives (status, headers, body), or None once it has dealt with it."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            server.requests.append(self)
            if reply := answer(self):
                status, headers, body = reply
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_HEAD = do_POST = do_CONNECT = handle_any

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def forward(request, registry):
    """The real registry's answer to a request that a test's server got."""
    path = urlsplit(request.path)._replace(scheme="", netloc="").geturl()
    return registry.request(request.command, path, headers=dict(request.headers))


def tunnel(request, registry):
    """Answer a proxy's CONNECT by joining the client to `registry`."""

    def copy(source, sink):
        try:
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            pass  # The other side has hung up.

    with socket.create_connection(("127.0.0.1", registry.port)) as upstream:
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        threading.Thread(target=copy, args=(upstream, request.connection), daemon=True).start()
        copy(request.connection, upstream)


@contextmanager
def token_auth(certificate, key):
    """The `auth` setting of a Registry that wants tokens, which are given for BASIC or IDENTITY_TOKEN."""

    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    def answer(request):
        form = request.rfile.read(int(request.headers.get("Content-Length", 0))).decode()
        query = parse_qs(form or urlsplit(request.path).query)
        if request.headers["Authorization"] != f"Basic {BASIC}" and query.get("refresh_token") != [IDENTITY_TOKEN]:
            return 401, {}, b""
        access = [{"type": "repository", "name": scope.split(":")[1], "actions": ["pull"]} for scope in query["scope"]]
        claims = {"iss": "test", "aud": query["service"][0], "exp": int(time.time()) + 600, "access": access}
        chain = ["".join(certificate.read_text().splitlines()[1:-1])]
        signed = encoded(compact({"typ": "JWT", "alg": "RS256", "x5c": chain})) + b"." + encoded(compact(claims))
        signature = run("openssl", "dgst", "-sha256", "-sign", key, input=signed, text=False).stdout
        return 200, {}, compact({"access_token" if form else "token": (signed + b"." + encoded(signature)).decode()})

    with serving(answer) as server:
        yield {"token": {"realm": f"{server.url}/token", "service": "a b", "issuer": "test", "rootcertbundle": certificate}}
