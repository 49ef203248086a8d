"""The runtime image comes from a registry when no archive holds it, and registries.yaml drives containerd too."""

import json
import random
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from support import archives
from support.archives import Image, layer
from support.containerd import Containerd
from support.node import Node
from support.registry import (
    BASIC, IDENTITY_TOKEN, PASSWORD, USER, Registry, basic_auth, forward, free_port, make_certificate, serving,
    token_auth, tunnel,
)
from support.system import eventually, run

NAME = "rancher/rke2-runtime:v1.34.10-rke2r1"
ID = "v1.34.10-rke2r1-fe89526eb274"
KUBELET = random.Random(1).randbytes(600_000)
# Its containerd exits at once: most of these tests are over when the runtime is unpacked.
RUNTIME = Image(NAME, [
    layer({"bin/containerd": "#!/bin/sh\nexit 1\n", "bin/hidden": "", "charts/a.yaml": ""}),
    layer({"bin/kubelet": KUBELET, "bin/.wh.hidden": ""}),
])
LOGIN = {"username": USER, "password": PASSWORD}


@pytest.fixture(scope="module")
def folder():
    with tempfile.TemporaryDirectory(prefix="podstage-") as path:
        yield path


@pytest.fixture(scope="module")
def certificate(folder):
    return make_certificate(folder)


@pytest.fixture(scope="module")
def plain(folder):
    with Registry(folder) as registry:
        registry.push(RUNTIME)
        yield registry


@pytest.fixture(scope="module")
def guarded(folder, plain, certificate):
    """The same images behind each kind of guard."""
    tls = {"certificate": certificate[0], "key": certificate[1]}
    with (
        token_auth(*certificate) as tokens,
        Registry(folder, auth=tokens) as token,
        Registry(folder, auth=basic_auth(folder), tls=tls) as basic,
        Registry(folder, tls=tls | {"clientcas": [certificate[0]]}) as mutual,
    ):
        yield {"token": token, "basic": basic, "mutual": mutual}


@pytest.fixture(scope="module", autouse=True)
def silence(request, folder):
    """A pull from mirrors that never answer. It only waits, so it does that while the other tests run."""

    def pull():
        node, start = Node(tempfile.mkdtemp(dir=folder)), time.monotonic()
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            use_mirrors(node, *(f"http://127.0.0.1:{mute.getsockname()[1]}" for mute in (first, second)))
            return failed_pull(node), time.monotonic() - start

    with ThreadPoolExecutor() as pool:
        yield pool.submit(pull) if any("silent" in item.name for item in request.session.items) else None


def use_mirrors(node, *urls, rewrite=None, **config):
    mirror = {"endpoint": urls, "rewrite": rewrite}
    configs = {url.split("/")[2]: config for url in urls}
    node.write("/etc/rancher/rke2/registries.yaml", json.dumps({"mirrors": {"docker.io": mirror}, "configs": configs}))


def preload(node, *flags, **options):
    said = node.podstage("preload", "--debug", *flags, status=1, **options).stderr
    assert not any(secret in said for secret in (PASSWORD, BASIC, IDENTITY_TOKEN))
    return said


def assert_pulls(node, *flags, **options):
    said = preload(node, *flags, **options)
    assert [path.read_bytes() == KUBELET for path in node.data.glob("data/*/bin/kubelet")] == [True], said
    assert len(list(node.data.glob("data/*"))) == 1, "a download or staging folder is left"


def failed_pull(node, *flags, **options):
    said = preload(node, *flags, **options)
    assert not list(node.data.glob("data/v*")) and not (node.data / "bin").is_symlink()
    return said


def is_big_layer(reply):
    return len(reply[2]) > 100_000


def test_a_pulled_runtime_has_all_layers_applied_and_its_list_written(node, plain):
    use_mirrors(node, plain.url)
    assert_pulls(node)
    assert sorted(path.name for path in (node.data / "data" / ID / "bin").iterdir()) == ["containerd", "kubelet"]
    assert (node.images / "runtime-image.txt").read_text() == f"index.docker.io/{NAME}\n"


def test_the_system_default_registry_is_asked_directly(node, plain):
    assert_pulls(node, "--system-default-registry", plain.host)
    assert (node.data / "data" / ID / ".extracted").read_text() == f"{plain.host}/{NAME}"


def test_mirrors_are_tried_in_order_with_the_rewritten_name(node, plain):
    plain.push(RUNTIME, "hub/" + NAME)
    with serving(lambda _: (404, {}, b"")) as empty, serving(lambda request: forward(request, plain)) as good:
        with serving(lambda _: (404, {}, b"")) as unused:
            use_mirrors(node, f"http://127.0.0.1:{free_port()}", empty.url, good.url, unused.url, rewrite={"^(.+)": "hub/$1"})
            assert_pulls(node)
    wanted = "/v2/hub/rancher/rke2-runtime/manifests/v1.34.10-rke2r1?ns=docker.io"
    assert [request.path for request in empty.requests + unused.requests] == [wanted]
    assert good.requests[0].path == wanted


def test_the_nodes_platform_is_taken_from_an_index_named_by_digest(node, plain):
    foreign = Image(NAME, [layer({"bin/kubelet": "foreign"})], architecture="s390x")
    index = plain.push_index([foreign, RUNTIME], "many/runtime:v1")
    assert_pulls(node, "--runtime-image", f"{plain.host}/many/runtime@{index['digest']}")
    assert (node.data / "data" / index["digest"].removeprefix("sha256:")).is_dir()


@pytest.mark.parametrize("as_index", [True, False])
def test_an_image_for_another_platform_is_refused(node, plain, as_index):
    foreign = replace(RUNTIME, architecture="s390x")
    plain.push_index([foreign], "foreign:v1") if as_index else plain.push(foreign, "foreign:v1")
    assert f"linux/{archives.ARCHITECTURE}" in failed_pull(node, "--runtime-image", f"{plain.host}/foreign:v1")


@pytest.mark.parametrize("auth", [LOGIN, {"identity_token": IDENTITY_TOKEN}], ids=["password", "identity-token"])
def test_token_authentication(node, guarded, auth):
    use_mirrors(node, guarded["token"].url, auth=auth)
    assert_pulls(node)


def test_basic_authentication_without_verifying_tls(node, guarded):
    use_mirrors(node, guarded["basic"].url, auth={"auth": BASIC}, tls={"insecure_skip_verify": True})
    assert_pulls(node)


def test_a_client_certificate_and_a_private_authority(node, guarded, certificate):
    node.write("/etc/r.crt", certificate[0].read_text())
    node.write("/etc/r.key", certificate[1].read_text())
    use_mirrors(node, guarded["mutual"].url, tls={"ca_file": "/etc/r.crt", "cert_file": "/etc/r.crt", "key_file": "/etc/r.key"})
    assert_pulls(node)


def test_dockers_credentials_are_the_fallback(node, guarded):
    node.write("/root/.docker/config.json", json.dumps({"auths": {guarded["token"].host: {"auth": BASIC}}}))
    use_mirrors(node, guarded["token"].url)
    assert_pulls(node)


def test_the_kubelets_credential_provider_is_asked(node, guarded):
    host = guarded["token"].host
    node.write("/answer", json.dumps({"auth": {host: LOGIN}}))
    node.write("/providers/ask", '#!/bin/sh\ncat > "$ASKED"\ncat "$1"\n').chmod(0o755)
    provider = {"name": "ask", "matchImages": [host], "apiVersion": "v1", "args": [str(node / "answer")],
                "env": [{"name": "ASKED", "value": str(node / "asked")}]}
    node.write("/providers.yaml", json.dumps({"providers": [provider]}))
    use_mirrors(node, guarded["token"].url)
    assert_pulls(node, "--image-credential-provider-bin-dir", "/providers", "--image-credential-provider-config", "/providers.yaml")
    assert json.loads((node / "asked").read_text())["image"] == f"{host}/rancher/rke2-runtime"


def test_a_failure_names_the_tags_the_archives_and_what_each_registry_said(node, guarded):
    archives.write_archive(node.images / "old.tar", [replace(RUNTIME, name="rancher/rke2-runtime:v1.33.1-rke2r1")])
    (node.images / "broken.tar.zst").write_bytes(b"\x28\xb5\x2f\xfd cut short")
    use_mirrors(node, guarded["token"].url, guarded["basic"].url, auth=LOGIN | {"password": "wrong"})
    said = failed_pull(node)
    for part in ("v1.34.10-rke2r1", "v1.33.1-rke2r1", "broken.tar.zst", "HTTP 401", f'"{guarded["token"].host}".auth',
                 "self-signed certificate", "ca_file", "registry-1.docker.io"):
        assert part in said


@pytest.mark.parametrize("source", ["service", "shell"])
def test_the_proxy_is_used(node, guarded, certificate, source):
    node.write("/etc/r.crt", certificate[0].read_text())
    use_mirrors(node, "https://registry.test", auth=LOGIN, tls={"ca_file": "/etc/r.crt"})
    with serving(lambda request: tunnel(request, guarded["basic"])) as proxy:
        if source == "service":
            node.write("/etc/default/rke2-server", f"HTTPS_PROXY={proxy.url}\n")
        assert_pulls(node, env={"https_proxy": proxy.url} if source == "shell" else {})
    assert {request.path for request in proxy.requests} == {"registry.test:443"}


def test_no_proxy_is_obeyed_and_a_bad_proxy_is_not_quoted(node):
    use_mirrors(node, "https://registry.test")
    with serving(lambda _: (502, {}, b"")) as proxy:
        failed_pull(node, env={"HTTPS_PROXY": proxy.url, "NO_PROXY": "other.test, .test"})
    assert {request.path for request in proxy.requests} == {"registry-1.docker.io:443"}
    said = failed_pull(node, env={"HTTPS_PROXY": "htp://me:hunter2@127.0.0.1:1"})
    assert "proxy's address is not valid" in said and "hunter2" not in said


def test_credentials_do_not_follow_a_redirect_to_another_host(node, plain):
    with serving(lambda request: forward(request, plain)) as storage:

        def answer(request):
            if request.headers["Authorization"] != f"Basic {BASIC}":
                return 401, {"WWW-Authenticate": 'Basic realm="test"'}, b""
            return 307, {"Location": storage.url + request.path}, b""

        with serving(answer) as front:
            use_mirrors(node, front.url, auth=LOGIN)
            assert_pulls(node)
    assert {request.headers["Authorization"] for request in storage.requests} == {None}


def test_credentials_follow_a_redirect_to_https_on_the_same_host(node, guarded):
    with serving(lambda request: (308, {"Location": guarded["basic"].url + request.path}, b"")) as front:
        use_mirrors(node, front.url, auth=LOGIN, tls={"insecure_skip_verify": True})
        assert_pulls(node)


def test_a_token_service_may_redirect_and_a_token_may_expire(node, plain):
    tokens = []

    def answer(request):
        if request.path.startswith("/moved"):
            return 302, {"Location": "/token"}, b""
        if request.path == "/token" and request.headers["Authorization"] == f"Basic {BASIC}":
            tokens.append(f"once-{len(front.requests)}")
            return 200, {}, json.dumps({"token": tokens[-1]}).encode()
        if tokens and request.headers["Authorization"] == f"Bearer {tokens.pop()}":
            return forward(request, plain)
        return 401, {"WWW-Authenticate": f'Bearer realm="{front.url}/moved"'}, b""

    with serving(answer) as front:
        use_mirrors(node, front.url, auth=LOGIN)
        assert_pulls(node)


def test_a_download_that_keeps_breaking_off_is_resumed(node, plain):
    def answer(request):
        status, headers, body = forward(request, plain)
        return status, headers, body[:100_000]

    with serving(answer) as flaky:
        use_mirrors(node, flaky.url)
        assert_pulls(node)
    ranges = [request.headers["Range"] for request in flaky.requests if request.headers["Range"]]
    assert ranges == [f"bytes={hundreds}00000-" for hundreds in range(1, 7)]


def test_a_server_that_is_busy_at_first_and_cannot_resume_still_serves(node, plain):
    faults = ["cut", "busy"]

    def answer(request):
        del request.headers["Range"]
        status, headers, body = reply = forward(request, plain)
        fault = faults.pop() if faults and is_big_layer(reply) else None
        return (503, {}, b"") if fault == "busy" else (status, headers, body[: 100_000 if fault else None])

    with serving(answer) as flaky:
        use_mirrors(node, flaky.url)
        assert_pulls(node)
    assert not faults


@pytest.mark.parametrize("damaged", [False, True], ids=["sound", "damaged"])
def test_the_next_run_resumes_what_a_stopped_one_left(node, plain, damaged):
    over = threading.Event()

    def answer(request):
        reply = forward(request, plain)
        if over.is_set() or not is_big_layer(reply):
            return reply
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(reply[2]) + reply[2][:100_000])
        over.wait()

    def partial():
        return [path for path in node.data.glob("data/.podstage-download/*") if path.stat().st_size == 100_000]

    with serving(answer) as stalling:
        use_mirrors(node, stalling.url)
        try:
            with node.running("preload"):
                [left] = eventually(partial, "a part of the layer")
        finally:
            over.set()
        if damaged:
            left.write_bytes(bytes(100_000))
        stalling.requests.clear()
        assert_pulls(node)
    ranges = [request.headers["Range"] for request in stalling.requests if left.name in request.path]
    assert ranges == ["bytes=100000-", *([None] if damaged else [])]


@pytest.mark.parametrize("victim", ["manifests", "blobs"])
def test_content_with_the_wrong_digest_is_refused_and_not_kept(node, plain, victim):
    def answer(request):
        status, headers, body = forward(request, plain)
        return status, headers, body.replace(b"sha256", b"sha512") if victim in request.path else body

    with serving(answer) as liar:
        use_mirrors(node, liar.url)
        by_digest = f"{NAME.partition(':')[0]}@{plain.push(RUNTIME)['digest']}"
        assert "does not match its digest" in failed_pull(node, "--runtime-image", by_digest)
        assert not list(node.data.glob("data/.podstage-download/*"))
        use_mirrors(node, liar.url, plain.url)
        assert_pulls(node, "--runtime-image", by_digest)


def test_a_wrong_digest_header_does_not_matter(node, plain):
    def answer(request):
        status, headers, body = forward(request, plain)
        return status, headers | {"Docker-Content-Digest": "sha256:" + "0" * 64}, body

    with serving(answer) as careless:
        use_mirrors(node, careless.url)
        assert_pulls(node)


def test_a_busy_registry_is_left_alone_for_as_long_as_it_asks(node, plain):
    times = []

    def answer(request):
        times.append(time.monotonic())
        return (429, {"Retry-After": "3"}, b"") if times[-1] - times[0] < 3 else forward(request, plain)

    with serving(answer) as busy:
        use_mirrors(node, busy.url)
        assert_pulls(node)
    assert times[1] - times[0] >= 3


@pytest.mark.deep
def test_a_cache_may_be_silent_while_it_fetches_a_blob(node, plain):
    def answer(request):
        reply = forward(request, plain)
        time.sleep(50 if is_big_layer(reply) else 0)
        return reply

    with serving(answer) as cache:
        use_mirrors(node, cache.url)
        assert_pulls(node)


@pytest.mark.parametrize("place, variable", [
    ("/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", ""),
    ("/etc/ssl/certs/site.pem", ""),
    ("/etc/site/ca.pem", "SSL_CERT_FILE=/etc/site/ca.pem"),
    ("/etc/site/ca.pem", "SSL_CERT_DIR=/absent:/etc/site"),
])
def test_authorities_are_found_where_go_finds_them(node, guarded, certificate, place, variable):
    node.write(place, certificate[0].read_text())
    node.write("/etc/ssl/certs/damaged.pem", "-----BEGIN CERTIFICATE-----\nno\n")
    node.write("/etc/default/rke2-server", variable)
    use_mirrors(node, guarded["basic"].url, auth=LOGIN)
    assert_pulls(node)


@pytest.mark.parametrize("options, cause", [("noexec", "mounted noexec"), ("size=64k", "No space left")])
def test_a_disk_that_cannot_take_the_runtime_is_named(node, plain, options, cause):
    use_mirrors(node, plain.url)
    (node.data / "data").mkdir(parents=True)
    mounting = ("unshare", "--mount", "sh", "-euc", f'mount -t tmpfs -o {options} none "$0"; exec "$@"', node.data / "data")
    assert cause in run(*mounting, *node.command("preload"), status=1).stderr


def test_the_service_keeps_trying_until_the_registry_has_the_runtime(node, plain):
    published = threading.Event()
    with serving(lambda request: forward(request, plain) if published.is_set() else (404, {}, b"")) as mirror:
        use_mirrors(node, mirror.url)
        with node.running("server", env={"NOTIFY_SOCKET": str(node / "systemd")}) as service:
            eventually(lambda: "HTTP 404" in service.log(), "the first failure")
            published.set()
            eventually(lambda: "pulled the runtime" in service.log(), "the pull")


def test_config_check_reports_registries_yaml_with_its_lines(node):
    node.write("/etc/rancher/rke2/registries.yaml", "mirrors:\n  docker.io:\n    endpoints: [m.test]\nconfigs: [a]\n")
    done = node.podstage("config", "check", status=1)
    assert all(part in done.stdout + done.stderr for part in ("registries.yaml:3", "endpoint?", "registries.yaml:4"))


def test_containerd_pulls_through_the_same_mirror_with_the_same_credentials(node, plain, guarded, certificate):
    others = [archives.image(name) for name in archives.release_names().values()]
    for image in (archives.runtime_image(), *others):
        plain.push(image, "real/" + image.name)
    node.write("/etc/rancher/rke2/config.yaml", "disable-cloud-controller: true\n")
    node.write(certificate[0], certificate[0].read_text())
    use_mirrors(node, guarded["basic"].url + "/v2/real", auth=LOGIN, tls={"ca_file": str(certificate[0])})
    done = node.podstage("apply")
    assert PASSWORD not in done.stderr
    assert (node.data / "bin/containerd").exists() and (node.manifests / "etcd.yaml").exists()
    assert guarded["basic"].host in (node.data / "agent/etc/containerd/certs.d/docker.io/hosts.toml").read_text()
    for path in node.root.rglob("*"):
        if path.is_file() and path.name != "registries.yaml" and b"pa:ss" in path.read_bytes():
            assert path.stat().st_mode & 0o077 == 0, f"anyone can read the password in {path}"


def test_a_list_is_pulled_through_cri_with_a_token_and_a_refused_line_stops_no_other(node, plain, guarded):
    archives.write_rke2_archive(node.images)
    plain.push(archives.image("library/listed:1"))
    (node.images / "site.txt").write_bytes(b"# Ours.\r\nabsent:1\r\nlisted:1\r\n")
    use_mirrors(node, guarded["token"].url, auth=LOGIN | {"password": "pa:ss, but wrong"})
    said = preload(node)
    assert "site.txt:3" in said and "pa:ss" not in said
    use_mirrors(node, guarded["token"].url, auth=LOGIN)
    said = preload(node)
    assert "site.txt:2" in said and "site.txt:3" not in said
    with Containerd.of(node) as containerd:
        assert "docker.io/library/listed:1" in containerd.pinned() & containerd.complete()


def test_silent_mirrors_are_each_tried_and_given_up_within_a_minute(silence):
    said, seconds = silence.result()
    assert said.count("no answer from 127.0.0.1") == 2 and "not tried" not in said
    assert seconds < 60
