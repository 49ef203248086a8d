"""What RKE2 v1.35.1+rke2r1, built from source, wrote for each node root in fixtures/recorded.

Its rke2.json has the kubelet's arguments, and each generated file, parsed. In those a pod has no uid, FILE_HASH is
HASH, and the etcd member is node-a-ID. kube-proxy's image is an absent one, so that it never ran.
"""

import json
import re
import shutil
import tomllib

import pytest
import yaml

from support import archives
from support.containerd import Containerd
from support.node import DATA
from support.system import SOURCE

RECORDED = SOURCE / "tests/fixtures/recorded"
CA_FOLDERS = ("/etc/ssl/certs", "/etc/ca-certificates", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates")
# Each deliberate difference: the file and the place in it, and the reason.
DIFFERENCES = {
    r".*00-rke2-defaults.conf/(crashLoopBackOff|memorySwap|logging/options|imageMaximumGCAge|shutdownGracePeriod)": "Go's zero values",
    r".*/config.toml/.*/configs/registry-1.docker.io/": "containerd looks for docker.io's credentials under that name",
}


def places(value, path):
    """Each scalar and each empty collection, by its path."""
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return {place: leaf for key, child in children for place, leaf in places(child, f"{path}/{key}").items()} or {path: value}


def meaning(name, document):
    """containerd cleans a mirror's path, and has defaults for the rest. An empty TOML table says nothing."""
    if name.endswith("hosts.toml"):
        mirrors = {url.rstrip("/"): {"override_path": url.endswith("/v2")} | host for url, host in document.get("host", {}).items()}
        document = {"server": "", "capabilities": ["pull", "resolve", "push"]} | document | {"host": mirrors}
    return {place: leaf for place, leaf in places(document, name).items() if leaf != {} or not name.endswith(".toml")}


def parsed(path):
    text = re.sub(r"node-a-[0-9a-f]{8}", "node-a-ID", path.read_text())
    document = tomllib.loads(text) if path.suffix == ".toml" else yaml.safe_load(text)
    if path.parent.name == "pod-manifests":
        del document["metadata"]["uid"]
        document["spec"]["containers"][0]["env"][0]["value"] = "HASH"
    return document


def set_up_as_recorded(node, case):
    shutil.copytree(RECORDED / case, node.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("rke2.json"))
    for folder in CA_FOLDERS:
        (node / folder).mkdir(parents=True, exist_ok=True)
    node.write("/etc/passwd", "etcd:x:102:105::/:/sbin/nologin\n")
    node.write("/etc/group", "etcd:x:105:\n")
    runtime = archives.layer({"bin/containerd": "#!/bin/sh\necho containerd example.org v2.1.5 abc\n", "charts/none": ""})
    names = [image["name"] for image in node.report("images", "list")["images"]]
    images = [archives.Image(name, [runtime]) if "rke2-runtime" in name else archives.image(name) for name in names]
    archives.write_archive(node.images / "rke2-images.tar", images)


@pytest.mark.parametrize("case", sorted(path.name for path in RECORDED.iterdir()))
def test_the_files_mean_what_rke2s_did(node, case):
    recorded = json.loads((RECORDED / case / "rke2.json").read_text())
    set_up_as_recorded(node, case)
    with Containerd(node.root.with_name("containerd"), node.socket.parent):
        node.podstage("apply")

    assert {str(path.relative_to(node.data)) for path in node.manifests.iterdir()} <= recorded["files"].keys()
    ours, theirs = {}, {}
    for name, document in recorded["files"].items():
        ours |= meaning(name, parsed(node.data / name))
        theirs |= meaning(name, document)
    differing = {place: (ours.get(place), theirs.get(place)) for place in ours | theirs if ours.get(place, ...) != theirs.get(place, ...)}
    unknown = [f"{place}: {values}" for place, values in differing.items() if not any(re.match(known, place) for known in DIFFERENCES)]
    assert not unknown, "\n".join(unknown)

    daemons = json.loads((node / DATA / "podstage/generations/1.json").read_text())["daemons"]
    assert daemons[-1]["argv"][1:] == recorded["kubelet"]
