"""The .txt lists, pulled through CRI from a real registry on loopback."""

import re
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
    assert "unpinned what no file names any more: docker.io/site/app:0" in online.preload().stderr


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
