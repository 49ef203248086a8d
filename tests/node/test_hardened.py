"""A server under `profile: cis`, and its upgrade from Kubernetes 1.33 to 1.34."""

import base64

import pytest
import yaml

from support import bundle, kubernetes
from support.cluster import KUBECONFIG, SERVER_PODS
from support.node import DATA
from support.shared import Stage
from support.system import SOURCE, eventually


def test_the_cis_profile_boots_with_the_right_modes_and_owners(hardened):
    expected = {
        KUBECONFIG: "600 root:root",
        f"{DATA}/agent/kubelet.kubeconfig": "600 root:root",
        f"{DATA}/server/cred/encryption-config.json": "600 root:root",
        f"{DATA}/server/db/etcd": "700 etcd:etcd",
        f"{DATA}/server/db/etcd/member/snap/db": "600 etcd:etcd",
        f"{DATA}/server/tls/etcd/server-client.key": "600 etcd:etcd",
        f"{DATA}/server/tls/server-ca.key": "600 root:root",
    } | {f"{DATA}/agent/pod-manifests/{pod}.yaml": "600 root:root" for pod in SERVER_PODS}
    assert dict(zip(expected, hardened.run("stat", "--format=%a %U:%G", *expected).stdout.splitlines())) == expected
    assert hardened.run("ps", "-C", "etcd", "-o", "user=").stdout == "etcd\n"


def test_the_cis_profile_admits_only_restricted_pods(hardened):
    hardened.wait_for("serviceaccount", "default", "--namespace=default")
    refused = hardened.kubectl("run", "as-root", f"--image={bundle.BUSYBOX}", "--dry-run=server", status=1)
    assert 'violates PodSecurity "restricted:latest"' in refused.stderr


def test_the_cis_profile_guards_three_namespaces_and_makes_each_policy_only_once(hardened):
    for space in ("kube-system", "default", "kube-public"):
        policy = hardened.wait_for("networkpolicy", "default-network-policy", f"--namespace={space}")
        assert policy["spec"]["ingress"] == [{"from": [{"podSelector": {}}]}]

    def mounts_token():
        return hardened.wait_for("serviceaccount", "default", "--namespace=kube-node-lease").get("automountServiceAccountToken", True)

    eventually(lambda: not mounts_token(), "the service account")
    assert len(hardened.get("networkpolicies")["items"]) == 7
    hardened.kubectl("delete", "--namespace=kube-system", "networkpolicy/default-network-dns-policy")
    hardened.kubectl("delete", "--namespace=kube-node-lease", "serviceaccount/default")
    hardened.run("systemctl", "restart", hardened.unit)
    eventually(lambda: not mounts_token(), "the hooks to run again")
    assert not hardened.get("networkpolicy", "default-network-dns-policy")

    hardened.kubectl("annotate", "node", hardened.name, f"flannel.alpha.coreos.com/public-ip={hardened.address}")
    policy = hardened.wait_for("networkpolicy", "rke2-flannel-host-networking", "--namespace=kube-public")
    assert policy["spec"]["ingress"] == [{"from": [{"ipBlock": {"cidr": "10.42.0.0/32"}}]}]


@pytest.mark.stage(Stage.USED, leaves=Stage.SHAKEN)
def test_the_upgrade_plans_command_takes_1_33_to_1_34_and_keeps_a_pod_and_a_secret(hardened):
    hardened.kubectl("create", "secret", "generic", "--namespace=kube-system", "before-upgrade", "--from-literal=a=kept")
    hardened.run_pod("survivor")
    survivor = hardened.containers()["survivor"]
    assert hardened.get("--raw=/version")["minor"] == "33"

    hardened.copy(bundle.bootable("1.34"), f"{DATA}/agent/images/next-{bundle.FILE_NAME}")
    job = yaml.safe_load((SOURCE / "config/examples/upgrade-plan.yaml").read_text())["spec"]["upgrade"]
    command = ["/" if word == "/host" else word for word in job["command"] + job["args"]]
    version = kubernetes.RELEASES["1.34"].replace("+", "-")
    hardened.run("env", f"SYSTEM_UPGRADE_PLAN_LATEST_VERSION={version}", *command)

    assert hardened.get("--raw=/version")["minor"] == "34"
    assert hardened.run(f"/proc/{hardened.main_pid('podstage-kubelet')}/exe", "--version").stdout.startswith("Kubernetes v1.34.")
    assert hardened.containers()["survivor"] == survivor
    # As it would on an API server that was left running without its etcd.
    hung = "request did not complete within requested timeout"
    assert hung not in hardened.run("journalctl", "--unit=podstage-kubelet", "--output=cat").stdout
    assert base64.b64decode(hardened.get("secret", "before-upgrade")["data"]["a"]) == b"kept"
    hardened.wait_ready()
