"""The power is cut at seeded moments, and the node must come back by itself. $POWER_SEED picks other moments."""

import hashlib
import os
import random
import shutil
import time

import pytest

from support import archives, bundle, kubernetes
from support.node import CONFIG, DATA
from support.system import eventually
from support.vm import VirtualNode

SEED = os.environ.get("POWER_SEED", "1")
IMAGES = f"{DATA}/agent/images"
CTR = f"{DATA}/bin/ctr --address=/run/k3s/containerd/containerd.sock --namespace=k8s.io"
CONTENT = random.Random(1).randbytes(60_000_000)


def cut_power(node, action, line):
    """Up to three seconds after `action`, or else the boot, has made podstage log a matching line, if one is given."""
    since = node.sh(f"date +@%s.%6N; {action}").stdout.strip() if action else "@0"
    log = f"journalctl --quiet --boot --since={since} --output=cat --identifier=podstage"
    if line:
        node.sh(f"until {log} | grep -E '{line}'; do sleep 0.3; done")
    delay = random.Random(f"{SEED} {action} {line}").uniform(0, 3)
    time.sleep(delay)
    node.reboot()
    print(f"cut the power {delay:.1f} s after: {line or action}")


def wait_up(node):
    """The Node's Ready may be from before the cut, so the kubelet must also answer now."""
    try:
        eventually(lambda: time.sleep(5) or node.succeeds("systemctl", "is-active", node.unit), "the service", limit=900)
        eventually(lambda: time.sleep(5) or node.succeeds("podstage", "status", "--exit-code"), "health", limit=600)
    except AssertionError:
        print(node.diagnosis())
        raise


def assert_back(node):
    wait_up(node)
    assert node.get("secret", "precious")["data"] == {"word": "a2VwdA=="}
    assert node.report("status")["changes"]["state"] == "applied"


@pytest.fixture(scope="module")
def node():
    """Its first boot is cut twice, and then it gets its Secret."""
    with VirtualNode("fragile", minor="1.33") as node:
        shutil.copy(bundle.bootable("1.34"), node.on_disk("/opt/next.tar.zst"))
        for number in (1, 2):
            layers = [archives.layer({"content": CONTENT[number:]})]
            archives.write_archive(node.on_disk(f"/opt/site-{number}.tar.zst"), [archives.Image(f"site:{number}", layers)])
        node.install().sh(f"systemctl enable {node.unit}; sync")
        cut_power(node, f"systemctl start --no-block {node.unit}", "^unpacked the runtime")
        cut_power(node, None, "^imported|etcd is healthy")
        wait_up(node)
        node.kubectl("create", "secret", "generic", "precious", "--namespace=kube-system", "--from-literal=word=kept")
        yield node


@pytest.mark.parametrize("number, line", [(1, None), (2, "^imported")])
def test_an_import(node, number, line):
    action = f"mv /opt/site-{number}.tar.zst {IMAGES}; sync {IMAGES}"
    cut_power(node, action, line)
    assert_back(node)
    script = f"mkdir -p /mnt/{number}; {CTR} images mount docker.io/library/site:{number} /mnt/{number} >&2; sha256sum </mnt/{number}/content"
    assert eventually(lambda: node.sh(script, status=None).stdout).split()[0] == hashlib.sha256(CONTENT[number:]).hexdigest()


@pytest.mark.parametrize("argument, line", [("etcd-arg: snapshot-count=9000", "etcd"), ("kubelet-arg: max-pods=99", "kubelet")])
def test_a_reload(node, argument, line):
    drop_in = f"{CONFIG}.d/50-{line}.yaml"
    cut_power(node, f"echo '{argument}' >{drop_in}; sync; systemctl reload --no-block {node.unit}", f"(replaced|restart|start).*{line}")
    assert_back(node)


def test_an_upgrade(node):
    release = kubernetes.RELEASES["1.34"]
    action = f"mv /opt/next.tar.zst {IMAGES}; echo 'podstage-release: {release}' >{CONFIG}.d/99-release.yaml; sync"
    cut_power(node, f"{action}; systemctl reload --no-block {node.unit}", "^unpacked the runtime|^imported")
    cut_power(node, None, "replaced .*kube-apiserver")
    assert_back(node)
    assert node.get("--raw=/version")["gitVersion"].startswith(release.partition("+")[0])


def test_a_boot_with_the_clock_months_behind(node):
    node.power_off()
    node.clock = time.strftime("%F", time.gmtime(time.time() - 100 * 86400))
    node.boot()
    eventually(lambda: "clock" in node.run("journalctl", "--boot", "--identifier=podstage").stdout, "the clock to be named")
    assert "clock" in node.podstage("doctor", "--timeout=120", status=1).stdout
    node.run("date", f"--set=@{time.time():.0f}")
    assert_back(node)
