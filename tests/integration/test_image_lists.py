"""The .txt lists, pulled through CRI from a real registry on loopback."""

import json
import re
import threading
import time

import pytest

from support.archives import image
from support.containerd import Containerd
from support.image_node import LEAST, LEAST_NAMES, ImageNode, large
from support.registry import PASSWORD, USER, Registry, basic_auth, forward, serving
from support.system import eventually


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    with Registry(folder) as running:
        running.folder = folder
        running.digest = running.push(image("site/by-digest:1"))["digest"]
        for name in ("library/redis:latest", LEAST[1].name, *(f"site/app:{number}" for number in range(6))):
            running.push(image(name))
        yield running


@pytest.fixture
def online(scratch):
    """A node that starts its own containerd, and has the runtime but no pause image."""
    node = ImageNode(scratch / "node")
    node.add("runtime.tar", LEAST[:1])
    return node


def mirror(node, url, more=""):
    node.write("/etc/rancher/rke2/registries.yaml", f"mirrors:\n  docker.io:\n    endpoint: ['{url}']\n{more}")


def pinned(node):
    with Containerd.of(node) as containerd:
        return containerd.pinned() & containerd.complete(), containerd.images()


def test_lists_as_people_write_them(online, registry):
    with Registry(registry.folder, auth=basic_auth(registry.folder)) as locked:
        mirror(online, locked.url, f"configs:\n  '{locked.host}':\n    auth: {{username: {USER}, password: '{PASSWORD}'}}\n")
        lines = ["\ufeff# Our images", "", "redis  # the cache", "site/absent:1", "Not A Name", " index.docker.io/site/app:0\t"]
        online.write(online.images.relative_to(online.root) / "site.txt", "\r\n".join([*lines, f"site/by-digest@{registry.digest}"]))
        (online.images / "etcd-image.txt").write_text("site/app:1\n")
        errors = re.findall(r"error: \S*/(site.txt:\d+): ", online.preload(status=1).stderr)
    assert errors == ["site.txt:5", "site.txt:4"]
    tags, records = pinned(online)
    assert tags == {"docker.io/library/redis:latest", "docker.io/site/app:0", *LEAST_NAMES}
    assert "io.cattle.rke2.pinned" in records[f"docker.io/site/by-digest@{registry.digest}"]["labels"]

    # The registry is gone, and nothing needs it.
    (online.images / "site.txt").write_text("redis\n")
    assert "unpinned these images, as no archive or list has them any more: docker.io/site/app:0" in online.preload().stderr


def test_pulls_run_a_few_at_a_time_and_are_tried_again(online, registry):
    waiting, most, refused = set(), [], set()

    def answer(request):
        if request.command == "HEAD" and request.path not in refused:
            refused.add(request.path)
            waiting.add(request.path)
            eventually(lambda: max(most, default=0) >= 3 or len(waiting) >= 3, "three pulls at once", limit=20)
            time.sleep(0.1)
            most.append(len(waiting))
            waiting.remove(request.path)
            return 503, {}, b""
        return forward(request, registry)

    with serving(answer) as flaky:
        online.add("pause.tar", LEAST[1:])
        (online.images / "site.txt").write_text("".join(f"site/app:{number}\n" for number in range(6)))
        mirror(online, flaky.url)
        assert online.preload().stderr.count("pulled ") == 6
    assert max(most) == 3


def test_what_an_archive_names_is_not_pulled(online, registry):
    online.add("pause.tar", LEAST[1:])
    damaged = online.add("damaged.tar", [large("site/app:0")])
    damaged.write_bytes(damaged.read_bytes()[:100_000])
    (online.images / "site.txt").write_text(f"site/app:0\n{LEAST[1].name}\n")
    with serving(lambda request: forward(request, registry)) as server:
        mirror(online, server.url)
        assert re.findall(r"error: \S*/(\S+): ", online.preload(status=1).stderr) == ["damaged.tar"]
    assert server.requests == []


def test_without_a_network_each_line_says_so(online):
    (online.images / "site.txt").write_text("".join(f"site/app:{number}\n" for number in range(20)))
    errors = re.findall("error: .*", online.preload(status=1).stderr)
    assert len(errors) == 21 and all("cannot pull" in error and "dial " in error for error in errors)


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
def test_any_line_end_ends_a_comment(online, registry, line_end):
    mirror(online, registry.url)
    (online.images / "site.txt").write_bytes(f"# Ours{line_end}site/app:0{line_end}".encode())
    online.preload()
    assert "docker.io/site/app:0" in pinned(online)[0]


@pytest.mark.parametrize("source", ["provider", "docker"])
def test_pulls_have_the_kubelets_credentials(online, registry, source):
    online.add("pause.tar", LEAST[1:])
    with Registry(registry.folder, auth=basic_auth(registry.folder)) as locked:
        (online.images / "site.txt").write_text(f"{locked.host}/site/app:0\n")
        assert "cannot pull" in online.preload(status=1).stderr
        logins = {locked.host: {"username": USER, "password": PASSWORD}}
        if source == "docker":
            online.write("/root/.docker/config.json", json.dumps({"auths": logins}))
        else:
            answer = online.write("/answer", json.dumps({"auth": logins}))
            online.write("/etc/default/rke2-agent", f"AWS_SHARED_CREDENTIALS_FILE={answer}\n")
            online.write("/var/lib/rancher/credentialprovider/bin/ask", '#!/bin/sh\ncat "$AWS_SHARED_CREDENTIALS_FILE"\n').chmod(0o755)
            provider = {"name": "ask", "matchImages": [locked.host], "apiVersion": "v1"}
            online.write("/var/lib/rancher/credentialprovider/config.yaml", json.dumps({"providers": [provider]}))
        assert PASSWORD not in online.preload("--debug").stderr
    assert f"{locked.host}/site/app:0" in pinned(online)[0]


def sending_the_layer(registry, send):
    """A relay that leaves the body of a large blob to `send(stream, body)`."""

    def answer(request):
        status, headers, body = forward(request, registry)
        if len(body) < 100_000:
            return status, headers, body
        request.send_response(status)
        for name, value in headers.items():
            request.send_header(name, value)
        request.end_headers()
        return send(request.wfile, body)

    registry.push(large("site/large:1", 3_000_000))
    return serving(answer)


@pytest.mark.deep
def test_a_steady_pull_from_a_port_may_take_any_time(online, registry):
    def trickle(stream, body):
        for start in range(0, len(body), 55_000):
            stream.write(body[start : start + 55_000])
            time.sleep(1)

    online.add("pause.tar", LEAST[1:])
    with sending_the_layer(registry, trickle) as slow:
        online.write("/etc/rancher/rke2/registries.yaml", f"mirrors: {{'site.test:5000': {{endpoint: ['{slow.url}']}}}}")
        (online.images / "site.txt").write_text("site.test:5000/site/large:1\n")
        said = online.preload().stderr
    assert "pulled " in said and "stalled" not in said


@pytest.mark.parametrize("until", ["archive", pytest.param("retry", marks=pytest.mark.deep)])
def test_a_stalled_pull_holds_up_no_archive_and_is_told_and_tried_again(online, registry, until):
    stalled, over = threading.Event(), threading.Event()

    def stall_once(stream, body):
        stream.write(body if stalled.is_set() else body[:1_500_000])
        if not stalled.is_set():
            stalled.set()
            over.wait()

    online.add("pause.tar", LEAST[1:])
    with sending_the_layer(registry, stall_once) as relay, Containerd.of(online) as online.containerd:
        large_image = "docker.io/site/large:1"
        online.write(online.containerd.hosts.relative_to(online.root) / "docker.io/hosts.toml", f'[host."{relay.url}"]\n')
        (online.images / "site.txt").write_text(large_image)
        try:
            with online.running("preload", "--watch") as watcher:
                eventually(stalled.is_set, "the pull")
                online.add("app.tar", [image("site/app:added")])
                assert eventually(online.site_images, "the import") == {"docker.io/site/app:added"}
                assert "stalled" not in watcher.log()
                if until == "retry":
                    eventually(lambda: large_image in online.containerd.pinned(), "the second attempt")
                    assert watcher.log().count("has stalled") == 1
        finally:
            over.set()


def test_the_same_fault_reads_the_same_at_each_attempt(online):
    first, second = (re.findall("error: .*", online.preload(status=1).stderr) for _ in range(2))
    assert first and first == second


def test_a_pull_unpacks_with_the_snapshotter_that_is_set(online, registry):
    mirror(online, registry.url)
    online.configure("snapshotter: native\n")
    online.preload()
    unpacked = online.data.glob("agent/containerd/io.containerd.snapshotter.v1.*/snapshots/*")
    assert {path.parents[1].suffix for path in unpacked} == {".native"}
