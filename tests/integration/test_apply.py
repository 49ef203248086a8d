"""The main job: one pass from drop-ins and a tarball to manifests, a runtime and images."""

import os

import pytest
import yaml

from support import archives
from support.containerd import Containerd
from support.faults import watch_calls
from support.node import CONFIG

SERVER_PODS = {"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "cloud-controller-manager", "kube-proxy"}
NEXT = "v1.35.5+rke2r1"


def pods(node):
    return {path.stem for path in node.manifests.iterdir()}


def one_error(done):
    errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    assert len(errors) == 1 and "fix: " in done.stderr, done.stderr
    return errors[0]


def test_a_server_gets_manifests_a_runtime_and_images_and_a_second_pass_changes_nothing(fresh):
    fresh.configure("kube-scheduler-arg: [v=2]\n", "10-first.yaml")
    fresh.configure("kube-scheduler-arg+: [profiling=false]\n", "20-second.yaml")
    assert "generation 1 applied" in fresh.podstage("apply").stdout

    assert pods(fresh) == SERVER_PODS
    assert {"--v=2", "--profiling=false"} <= set(fresh.arguments("kube-scheduler"))
    for pod in SERVER_PODS:
        image = yaml.safe_load((fresh.manifests / f"{pod}.yaml").read_text())["spec"]["containers"][0]["image"]
        assert (fresh.images / f"{pod}-image.txt").read_text() == image + "\n"
    assert (fresh.data / "bin").resolve().parent.name.startswith("v1.34.10-rke2r1-")
    assert os.access(fresh.data / "bin/containerd", os.X_OK) and (fresh.data / "bin").resolve().with_name("charts").is_dir()
    assert not Containerd.of(fresh).answers(), "the containerd that the pass started ends with it"

    before = fresh.snapshot()
    assert "nothing has changed" in fresh.podstage("apply").stdout
    assert fresh.snapshot() == before

    names = {f"docker.io/{name}" for name in archives.release_names().values()}
    with Containerd.of(fresh) as containerd:
        containerd.collect_garbage()
        assert names <= containerd.complete() and names <= containerd.pinned()
        assert containerd.run(min(names), "cat", "/content") == min(names).removeprefix("docker.io/")


def test_an_agent_gets_kube_proxy_alone_and_keeps_its_role(fresh):
    fresh.configure("server: https://10.0.0.9:9345\n", "join.yaml")
    assert "credentials" in fresh.podstage("apply", "--role", "agent").stderr
    assert pods(fresh) == {"kube-proxy"}
    assert fresh.report("status")["role"] == "agent"


def test_each_write_is_synced_and_none_is_staged_in_pod_manifests(fresh):
    with Containerd.of(fresh):
        calls = watch_calls(fresh, "apply").calls
    manifests = str(fresh.manifests.relative_to(fresh.root))
    inside = [call for call in calls if call.path.startswith(manifests + "/")]
    assert {call.name for call in inside} == {"rename"} and len(inside) == len(SERVER_PODS)
    for rename in inside:
        at = calls.index(rename)
        assert any(call.name == "fsync" and call.path == rename.source for call in calls[:at])
        assert any(call.name == "fsync" and call.path == manifests for call in calls[at:])


def test_a_disabled_component_goes_and_other_files_stay(applied):
    (applied.manifests / "kube-vip.yaml").write_text("kind: Pod\n")
    applied.configure("disable-kube-proxy: true\n", "proxy.yaml")
    applied.podstage("apply")
    assert pods(applied) == SERVER_PODS - {"kube-proxy"} | {"kube-vip"}
    assert not (applied.images / "kube-proxy-image.txt").exists()


def invalid_yaml(node):
    node.configure("debug: true\nnode-label: [a=b\n", "broken.yaml")
    return [f"{CONFIG}.d/broken.yaml:"]


def truncated_archive(node):
    node.configure(f"podstage-release: {NEXT}\n", "release.yaml")
    archive = archives.write_rke2_archive(node.images, NEXT, name="next.tar.zst")
    os.truncate(archive, archive.stat().st_size // 2)
    return ["next.tar.zst"]


def archive_of_another_release(node):
    node.configure(f"podstage-release: {NEXT}\n", "release.yaml")
    archives.write_rke2_archive(node.images, name="other.tar.zst")
    return ["rke2-runtime:v1.35.5-rke2r1", "v1.34.10-rke2r1"]


def unreachable_containerd(node):
    node.configure("container-runtime-endpoint: /run/absent.sock\n", "runtime.yaml")
    return ["/run/absent.sock"]


@pytest.mark.parametrize("fault", [invalid_yaml, truncated_archive, archive_of_another_release, unreachable_containerd])
@pytest.mark.parametrize("state", ["fresh", "applied"])
def test_bad_input_gives_one_error_and_leaves_the_node_as_it_was(request, state, fault):
    node = request.getfixturevalue(state)
    named = fault(node)
    before = node.snapshot()
    done = node.podstage("apply", status=1)
    error = done.stderr[done.stderr.index(one_error(done)) :]
    assert all(name in error for name in named), error
    after = node.snapshot()
    # A runtime or an image may have been staged beside what runs; nothing else is new.
    changed = {path for path in before | after if before.get(path) != after.get(path)}
    assert not {path for path in changed if "/rke2/data/" not in path and "/podstage/images" not in path}


def test_a_changed_data_folder_is_refused(applied):
    applied.configure("data-dir: /srv/rke2\n", "move.yaml")
    assert "this node's data is in /var/lib/rancher/rke2" in applied.podstage("apply", status=1).stderr
    assert not (applied / "/srv").exists()


def test_another_data_folder_is_found_again_when_the_configuration_is_broken(node):
    node.configure("data-dir: /srv/rke2\n")
    archives.write_rke2_archive(node / "/srv/rke2/agent/images")
    node.podstage("apply")
    node.configure("data-dir: [\n")
    assert [entry["generation"] for entry in node.report("history")] == [1]
