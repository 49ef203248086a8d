"""Configurations shaped like those that Rancher, Ansible, Cluster API and cloud-init write."""

import shutil
from dataclasses import dataclass, field

import pytest

from support.pods import SERVER_PODS, render
from support.system import SOURCE

FIXTURES = SOURCE / "tests/fixtures/operators"
NO_CLOUD_CONTROLLER = SERVER_PODS - {"cloud-controller-manager"}


@dataclass
class Expected:
    settings: dict
    flags: dict  # All values of each (pod, flag).
    pods: set = field(default_factory=SERVER_PODS.copy)
    role: str = "server"
    warned_lines: tuple = ()


CASES = {
    "airgap-agent-mirrors": Expected(
        {"kubelet-arg": ["max-pods=250"]}, {("kube-proxy", "proxy-mode"): ["iptables"]}, {"kube-proxy"}, "agent"
    ),
    "ansible-kube-vip-ipvs": Expected(
        {"cni": ["multus", "calico"], "selinux": True},
        {
            ("kube-apiserver", "audit-log-maxage"): ["30", "30", "30"],
            ("kube-apiserver", "audit-log-path"): ["/var/log/rancher/audit.log"],
            ("kube-controller-manager", "cloud-provider"): ["external"],
            ("kube-proxy", "proxy-mode"): ["ipvs"],
        },
        NO_CLOUD_CONTROLLER,
    ),
    "appliance-drop-in-stack": Expected(
        {
            "cni": ["multus,canal"],
            "kubelet-arg": [
                "max-pods=200",
                "system-reserved=cpu=400m,memory=512Mi",
                "kube-reserved=cpu=600m",
                "cpu-manager-policy=none",
            ],
        },
        {("kube-proxy", "cluster-cidr"): ["10.52.0.0/16"]},
        warned_lines=(1,),
    ),
    "capi-control-plane": Expected(
        {"disable-cloud-controller": True},
        {("kube-apiserver", "anonymous-auth"): ["true"], ("kube-controller-manager", "configure-cloud-routes"): []},
        NO_CLOUD_CONTROLLER,
    ),
    "cloud-init-hostname-append": Expected(
        {"node-name": "ip-192-0-2-41.compute.example.com"},
        {("kube-proxy", "hostname-override"): ['"$(hostname -f)"', "ip-192-0-2-41.compute.example.com"]},
        {"kube-proxy"},
        "agent",
        warned_lines=(3, 6),
    ),
    "dual-stack-cilium": Expected(
        {"node-ip": ["192.0.2.30,2001:db8::30"]},
        {
            ("kube-apiserver", "advertise-address"): ["192.0.2.30"],
            ("kube-controller-manager", "service-cluster-ip-range"): ["10.43.0.0/16,2001:db8:43::/120"],
        },
        SERVER_PODS - {"kube-proxy"},
    ),
    "oidc-with-audit": Expected(
        {"token": "********"},
        {("kube-apiserver", "oidc-username-prefix"): ["-"], ("kube-apiserver", "audit-log-maxage"): ["5"]},
    ),
    "rancher-all-roles": Expected(
        {"etcd-snapshot-retention": "5", "disable-kube-proxy": False}, {("kube-scheduler", "secure-port"): ["10259"]}
    ),
    "rancher-etcd-only": Expected(
        {"disable-apiserver": True},
        {("cloud-controller-manager", "controllers"): ["*,-route,-service"]},
        {"etcd", "cloud-controller-manager", "kube-proxy"},
    ),
    "resources-probes-mounts": Expected(
        {"write-kubeconfig-mode": "644"}, {("kube-controller-manager", "permit-port-sharing"): ["true"]}
    ),
    "script-appended-duplicate-key": Expected(
        {"tls-san": ["cp-lb.example.com"]}, {("kube-scheduler", "bind-address"): ["0.0.0.0"]}, warned_lines=(14,)
    ),
    "stig-first-server": Expected(
        {"write-kubeconfig-mode": "0640"},
        {
            ("kube-apiserver", "authorization-mode"): ["RBAC,Node"],
            ("kube-apiserver", "service-account-extend-token-expiration"): ["false"],
        },
        warned_lines=(9, 10),
    ),
}


@pytest.mark.parametrize("name", sorted(folder.name for folder in FIXTURES.iterdir()))
def test_operators_files_give_rke2s_pods(node, name):
    expected = CASES[name]
    shutil.copytree(FIXTURES / name, node / "/etc/rancher/rke2")
    role = ("--role", expected.role)

    settings = node.report("config", "show", *role)
    assert {key: settings[key] for key in expected.settings} == expected.settings
    pods = render(node, *role)
    assert set(pods) == expected.pods
    assert {(pod, flag): pods[pod].values(flag) for pod, flag in expected.flags} == expected.flags
    problems = node.report("config", "check", *role)["problems"]
    assert tuple(problem["line"] for problem in problems if problem["severity"] != "note") == expected.warned_lines
