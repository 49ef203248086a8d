"""`render`: each detail of the manifests that RKE2 would write."""

import hashlib
import json
import random
import socket

import pytest
import yaml

from support.node import DATA
from support.pods import SERVER_PODS, awkward_texts, render

TLS = f"{DATA}/server/tls"
CRED = f"{DATA}/server/cred"
API, MANAGER, SCHEDULER, CLOUD, PROXY = (
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "cloud-controller-manager",
    "kube-proxy",
)
CIPHERS = (
    "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,"
    "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,"
    "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305"
)
DEFAULT_ARGUMENTS = {
    "etcd": f"config-file={DATA}/server/db/etcd/config",
    API: f"""
        admission-control-config-file=/etc/rancher/rke2/rke2-pss.yaml allow-privileged=true anonymous-auth=false
        api-audiences=https://kubernetes.default.svc.cluster.local,rke2 authorization-mode=Node,RBAC
        bind-address=0.0.0.0 cert-dir={TLS}/temporary-certs client-ca-file={TLS}/client-ca.crt
        egress-selector-config-file={DATA}/server/etc/egress-selector-config.yaml
        enable-admission-plugins=NodeRestriction enable-aggregator-routing=true enable-bootstrap-token-auth=true
        encryption-provider-config={CRED}/encryption-config.json encryption-provider-config-automatic-reload=true
        etcd-cafile={TLS}/etcd/server-ca.crt etcd-certfile={TLS}/etcd/client.crt etcd-keyfile={TLS}/etcd/client.key
        etcd-servers=https://127.0.0.1:2379 kubelet-certificate-authority={TLS}/server-ca.crt
        kubelet-client-certificate={TLS}/client-kube-apiserver.crt kubelet-client-key={TLS}/client-kube-apiserver.key
        kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname profiling=false
        proxy-client-cert-file={TLS}/client-auth-proxy.crt proxy-client-key-file={TLS}/client-auth-proxy.key
        requestheader-allowed-names=system:auth-proxy requestheader-client-ca-file={TLS}/request-header-ca.crt
        requestheader-extra-headers-prefix=X-Remote-Extra- requestheader-group-headers=X-Remote-Group
        requestheader-username-headers=X-Remote-User secure-port=6443
        service-account-issuer=https://kubernetes.default.svc.cluster.local service-account-key-file={TLS}/service.key
        service-account-signing-key-file={TLS}/service.current.key service-cluster-ip-range=10.43.0.0/16
        service-node-port-range=30000-32767 storage-backend=etcd3 tls-cert-file={TLS}/serving-kube-apiserver.crt
        tls-cipher-suites={CIPHERS} tls-private-key-file={TLS}/serving-kube-apiserver.key""",
    MANAGER: f"""
        permit-port-sharing=true flex-volume-plugin-dir=/var/lib/kubelet/volumeplugins terminated-pod-gc-threshold=1000
        allocate-node-cidrs=true authentication-kubeconfig={CRED}/controller.kubeconfig
        authorization-kubeconfig={CRED}/controller.kubeconfig bind-address=127.0.0.1 cluster-cidr=10.42.0.0/16
        cluster-signing-kube-apiserver-client-cert-file={TLS}/client-ca.nochain.crt
        cluster-signing-kube-apiserver-client-key-file={TLS}/client-ca.key
        cluster-signing-kubelet-client-cert-file={TLS}/client-ca.nochain.crt
        cluster-signing-kubelet-client-key-file={TLS}/client-ca.key
        cluster-signing-kubelet-serving-cert-file={TLS}/server-ca.nochain.crt
        cluster-signing-kubelet-serving-key-file={TLS}/server-ca.key
        cluster-signing-legacy-unknown-cert-file={TLS}/server-ca.nochain.crt
        cluster-signing-legacy-unknown-key-file={TLS}/server-ca.key configure-cloud-routes=false
        controllers=*,tokencleaner,-service,-route,-cloud-node-lifecycle kubeconfig={CRED}/controller.kubeconfig
        profiling=false root-ca-file={TLS}/server-ca.crt secure-port=10257
        service-account-private-key-file={TLS}/service.current.key service-cluster-ip-range=10.43.0.0/16
        tls-cert-file={TLS}/{MANAGER}/{MANAGER}.crt tls-private-key-file={TLS}/{MANAGER}/{MANAGER}.key
        use-service-account-credentials=true""",
    SCHEDULER: f"""
        permit-port-sharing=true authentication-kubeconfig={CRED}/scheduler.kubeconfig
        authorization-kubeconfig={CRED}/scheduler.kubeconfig bind-address=127.0.0.1
        kubeconfig={CRED}/scheduler.kubeconfig profiling=false secure-port=10259
        tls-cert-file={TLS}/{SCHEDULER}/{SCHEDULER}.crt tls-private-key-file={TLS}/{SCHEDULER}/{SCHEDULER}.key""",
    CLOUD: f"""
        allocate-node-cidrs=true authentication-kubeconfig={CRED}/cloud-controller.kubeconfig
        authorization-kubeconfig={CRED}/cloud-controller.kubeconfig bind-address=127.0.0.1
        cloud-config={DATA}/server/etc/cloud-config.yaml cloud-provider=rke2 cluster-cidr=10.42.0.0/16
        configure-cloud-routes=false controllers=*,-route,-service kubeconfig={CRED}/cloud-controller.kubeconfig
        leader-elect-resource-name=rke2-cloud-controller-manager node-status-update-frequency=1m0s profiling=false""",
    PROXY: f"""
        cluster-cidr=10.42.0.0/16 conntrack-max-per-core=0 conntrack-tcp-timeout-close-wait=0s
        conntrack-tcp-timeout-established=0s healthz-bind-address=127.0.0.1 hostname-override=one.example.com
        kubeconfig={DATA}/agent/kubeproxy.kubeconfig proxy-mode=iptables""",
}


def test_default_arguments_are_rke2s_in_rke2s_order(node):
    pods = render(node, "--node-name", "One.Example.com", "--release", "v1.34.10+rke2r1")
    expected = {name: [f"--{word}" for word in words.split()] for name, words in DEFAULT_ARGUMENTS.items()}
    assert {name: pod.args for name, pod in pods.items()} == expected


@pytest.mark.parametrize(
    "items, values",
    [
        (["k=a"], ["a"]),
        (["--k"], ["true"]),
        (["k="], [""]),
        (["k=a", "k=b"], ["a", "b"]),
        (["k+=a"], ["iptables", "a"]),
        (["k-=a"], ["a", "iptables"]),
        (["k=a", "k+=b"], ["a", "b"]),
        (["k+=a", "k-=b"], ["b", "iptables", "a"]),
        (["--k a"], ["a"]),
    ],
)
def test_an_item_replaces_follows_or_precedes_the_default(node, items, values):
    node.configure(json.dumps({"kube-proxy-arg": [item.replace("k", "proxy-mode") for item in items]}))
    assert render(node, "--role", "agent")[PROXY].values("proxy-mode") == values


@pytest.mark.parametrize(
    "config, flags",
    [
        ("node-ip: 192.0.2.1\nnode-external-ip: 192.0.2.2", {(API, "advertise-address"): ["192.0.2.2"]}),
        ("cluster-cidr: 10.1.2.3/16", {(PROXY, "cluster-cidr"): ["10.1.0.0/16"]}),
        ("v: 2\nvmodule: a=1", {(CLOUD, "v"): ["2"], (PROXY, "vmodule"): ["a=1"]}),
        ("data-dir: /data/", {(PROXY, "kubeconfig"): ["/data/agent/kubeproxy.kubeconfig"]}),
        ("egress-selector-mode: disabled", {(API, "egress-selector-config-file"): []}),
        (
            "kube-apiserver-arg: [enable-admission-plugins=X, tls-cipher-suites+=TLS_AES_128_GCM_SHA256, "
            "authorization-config=/a, authentication-config=/b, advertise-port=1]",
            {
                (API, "enable-admission-plugins"): ["NodeRestriction", "X"],
                (API, "tls-cipher-suites"): ["TLS_AES_128_GCM_SHA256", CIPHERS],
                (API, "authorization-mode"): [],
                (API, "anonymous-auth"): [],
                (API, "advertise-port"): [],
            },
        ),
        (
            "node-ip: 2001:db8::1",
            {
                (API, "etcd-servers"): ["https://[::1]:2379"],
                (API, "bind-address"): ["0.0.0.0"],
                (MANAGER, "service-cluster-ip-range"): ["fd00:43::/112"],
                (SCHEDULER, "bind-address"): ["::1"],
                (PROXY, "cluster-cidr"): ["fd00:42::/56"],
                (PROXY, "healthz-bind-address"): ["::1"],
            },
        ),
        (
            "node-ip: 2001:db8::1,192.0.2.1\ncluster-cidr: 10.42.0.0/16,fd00::/56\nservice-cidr: 10.43.0.0/16,fd01::/112",
            {(API, "advertise-address"): ["2001:db8::1"], (PROXY, "healthz-bind-address"): ["127.0.0.1"]},
        ),
        (
            "cloud-provider-name: harvester\nenable-servicelb: true",
            {
                (API, "cloud-provider"): [],
                (MANAGER, "cloud-provider"): ["external"],
                (MANAGER, "cloud-config"): [""],
                (MANAGER, "controllers"): ["*,tokencleaner"],
                (CLOUD, "controllers"): ["*,-route,-cloud-node,-cloud-node-lifecycle"],
                (CLOUD, "secure-port"): ["0"],
            },
        ),
        (
            "datastore-endpoint: https://a:2379,https://b:2379\ndatastore-cafile: /ca.crt",
            {
                (API, "etcd-servers"): ["https://a:2379,https://b:2379"],
                (API, "etcd-cafile"): ["/ca.crt"],
                (API, "etcd-keyfile"): [],
            },
        ),
        (
            "disable-etcd: true\nkube-apiserver-arg: etcd-servers=x",
            {(API, "etcd-servers"): [f"unixs://{DATA}/server/kine.sock"], (SCHEDULER, "leader-elect"): ["false"]},
        ),
    ],
)
def test_keys_reach_their_arguments(node, config, flags):
    node.configure(config)
    pods = render(node)
    assert {(pod, flag): pods[pod].values(flag) for pod, flag in flags} == flags


def test_a_disabled_pod_loses_its_files_and_no_others(node, scratch):
    assert set(render(node)) == SERVER_PODS
    out = scratch / "rendered"
    (out / "pod-manifests/kube-vip.yml").write_text("theirs")
    (out / "images/mine.txt").write_text("theirs")
    node.configure("server: https://a:9345\ndisable-etcd: true\ncloud-provider-name: aws\ndisable-kube-proxy: true")
    before = node.snapshot()
    assert set(render(node)) == {API, MANAGER, SCHEDULER}
    assert {path.name for path in out.rglob("*.txt")} == {f"{pod}-image.txt" for pod in (API, MANAGER, SCHEDULER)} | {
        "mine.txt"
    }
    assert (out / "pod-manifests/kube-vip.yml").exists() and node.snapshot() == before


def test_images_follow_the_release_the_registry_and_overrides(node, scratch):
    render(node, "--release", "v1.32.1+rke2r1")
    listed = (scratch / "rendered/images/etcd-image.txt").read_text()
    assert listed == "index.docker.io/rancher/hardened-etcd:v3.5.16-k3s1-build20241106\n"
    pods = render(node, "--system-default-registry", "example.com:5000/mirror", "--kube-proxy-image", "proxy")
    assert pods["etcd"].container["image"].startswith("example.com:5000/mirror/rancher/hardened-etcd:")
    assert pods[PROXY].container["image"] == "index.docker.io/library/proxy:latest"


def test_resources_and_probes_take_overrides(node):
    node.configure(
        "control-plane-resource-requests: etcd-cpu=0.5,etcd-memory=\n"
        "control-plane-resource-limits: [etcd-memory=1Gi, etcd-memory=2048Mi]\n"
        "control-plane-probe-configuration: [etcd-liveness-period-seconds=3, etcd-readiness-period-seconds=3]"
    )
    pods = render(node)
    etcd, api = pods["etcd"].container, pods[API].container
    assert etcd["resources"] == {"requests": {"cpu": "500m"}, "limits": {"memory": "2Gi"}}
    assert etcd["livenessProbe"] == {
        "httpGet": {"host": "localhost", "path": "/health?serializable=true", "port": 2381, "scheme": "HTTP"},
        "initialDelaySeconds": 10,
        "timeoutSeconds": 15,
        "periodSeconds": 3,
        "failureThreshold": 8,
    }
    assert "readinessProbe" not in etcd
    assert api["readinessProbe"].pop("exec")["command"][-1] == "--raw=/readyz"
    assert api["readinessProbe"] == {"timeoutSeconds": 15, "periodSeconds": 5, "failureThreshold": 3}
    assert [name for name, pod in pods.items() if pod.container["securityContext"]["privileged"]] == [PROXY]


def test_named_files_are_mounted_and_hashed_in_order(node):
    kubeconfig = "clusters: [{cluster: {certificate-authority: /z.crt}}]\nusers: [{user: {client-key: a.key}}]"
    contents = {"/b": "b", "/k/a.key": "key", "/k/config": kubeconfig, "/z.crt": "authority"}
    for path, content in contents.items():
        node.write(path, content)
    node.configure("kube-proxy-arg: [kubeconfig=/k/config, x=/b, y=/b, folder=/k, missing=/none]")
    pod = render(node)[PROXY]
    assert pod.mounts("file") == [(f"file{n}", path, path, "File", True) for n, path in enumerate(contents)]
    assert pod.env[0] == ("FILE_HASH", hashlib.sha256("".join(contents.values()).encode()).hexdigest())
    node.write("/z.crt", "renewed")
    assert render(node)[PROXY].manifest["metadata"]["uid"] != pod.manifest["metadata"]["uid"]


def test_the_api_server_mounts_its_logs_folder_but_not_files_that_change_under_it(node):
    for path in ("/etc/ssl/certs/a", "/var/log/k/audit.log", f"{CRED}/encryption-config.json"):
        node.write(path, "x")
    pod = render(node, "--kube-apiserver-arg", "audit-log-path=/var/log/k/audit.log")[API]
    assert pod.sources("dir") == ["/etc/ssl/certs", "/var/log/k", f"{DATA}/server"]
    name_file, *files = pod.sources("file")
    assert name_file == f"{DATA}/server/db/etcd/name" and files == sorted(files) and f"{TLS}/service.key" in files
    assert not [file for file in files if "audit.log" in file or "encryption" in file]


def test_extra_mounts_take_the_type_of_what_they_find(node):
    node.write("/d/f", "")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(node / "/s"))
    node.configure("etcd-extra-mount: ['/d:/1', '/d/f:/2:RO', skipped, '/s:/3:rw', '/new:/4', '/d:/5:ro:FileOrCreate']")
    assert render(node)["etcd"].mounts("extra") == [
        ("extra-mount-0", "/d", "/1", "Directory", False),
        ("extra-mount-1", "/d/f", "/2", "File", True),
        ("extra-mount-3", "/s", "/3", "Socket", False),
        ("extra-mount-4", "/new", "/4", "DirectoryOrCreate", False),
        ("extra-mount-5", "/d", "/5", "FileOrCreate", False),
    ]


def test_proxies_come_from_the_units_files_and_never_from_the_shell(node):
    for role in ("server", "agent"):
        node.write(f"/etc/default/rke2-{role}", "HTTP_PROXY=http://p:3128\nno_proxy=b\nNO_PROXY=a,\nOTHER=1\n")
    node.configure("kube-proxy-extra-env: [A=b=c, A=]")
    extra = [("A", "b=c"), ("A", "")]
    assert render(node, env={"HTTPS_PROXY": "http://shell"})[PROXY].env[1:] == [
        ("HTTP_PROXY", "http://p:3128"),
        ("NO_PROXY", "a,b,.svc,.cluster.local,10.42.0.0/16,10.43.0.0/16"),
        *extra,
    ]
    assert render(node, "--role", "agent")[PROXY].env[2:] == [("no_proxy", "b"), ("NO_PROXY", "a,"), *extra]


def test_the_cis_profile_and_selinux(node):
    node.write("/etc/passwd", "etcd:x:990:985::/:/sbin/nologin\n")
    node.write("/etc/group", "etcd:x:985:\n")
    pods = render(node, "--profile", "cis", "--selinux")
    assert pods[API].args[1:7] == [
        "--audit-policy-file=/etc/rancher/rke2/audit-policy.yaml",
        "--audit-log-maxage=30",
        "--audit-log-maxbackup=10",
        "--audit-log-maxsize=100",
        f"--audit-log-path={DATA}/server/logs/audit.log",
        "--service-account-extend-token-expiration=false",
    ]
    assert "/etc/rancher/rke2/audit-policy.yaml" in pods[API].sources("file")
    database = {"runAsUser": 990, "runAsGroup": 985, "seLinuxOptions": {"type": "rke2_service_db_t"}}
    assert pods["etcd"].spec["securityContext"] == database
    assert pods[PROXY].spec["securityContext"] == {"seLinuxOptions": {"type": "rke2_service_t"}}
    assert {pod.path.stat().st_mode & 0o777 for pod in pods.values()} == {0o600}


@pytest.mark.parametrize(
    "release, features",
    [
        ("v1.32.1+rke2r1", {"provider on the API server", "etcd startup probe"}),
        ("v1.32.8+rke2r1", {"provider on the API server", "serving certificate", "ports"}),
        ("v1.33.0+rke2r1", {"etcd startup probe"}),
        ("v1.34.1+rke2r1", {"serving certificate", "ports"}),
        ("v1.35.0+rke2r1", {"serving certificate", "ports", "short tokens"}),
        ("v1.36.2+rke2r1", {"serving certificate", "ports", "short tokens", "etcd startup probe", "cloud controller"}),
    ],
)
def test_releases_differ(node, release, features):
    pods = render(node, "--release", release, "--profile", "cis", "--cloud-provider-name", "external")
    found = {
        "provider on the API server": pods[API].values("cloud-provider"),
        "serving certificate": pods[SCHEDULER].values("tls-cert-file"),
        "ports": "ports" in pods[PROXY].container,
        "short tokens": pods[API].values("service-account-extend-token-expiration"),
        "etcd startup probe": "startupProbe" in pods["etcd"].container,
        "cloud controller": CLOUD in pods,
    }
    assert {feature for feature, present in found.items() if present} == features


def test_etcd_keeps_its_initial_values_once_it_has_data(node):
    def initial(pod):
        return json.loads(pod.manifest["metadata"]["annotations"]["etcd.k3s.io/initial"])

    node.configure("podstage-release: v1.34.10+rke2r1")
    node.write(f"{DATA}/server/db/etcd/name", "one-0123abcd")
    first = render(node, "--node-ip", "192.0.2.1")["etcd"]
    assert initial(first) == {
        "initial-advertise-peer-urls": "https://192.0.2.1:2380",
        "initial-cluster": "one-0123abcd=https://192.0.2.1:2380",
        "initial-cluster-state": "new",
    }
    node.write(f"{DATA}/agent/pod-manifests/etcd.yaml", first.path.read_text())
    node.write(f"{DATA}/server/db/etcd/member/wal/0.wal", "")
    assert initial(render(node, "--node-ip", "192.0.2.2", "--server", "https://a:9345")["etcd"]) == initial(first)


def test_an_existing_manifest_that_means_the_same_is_kept(node):
    manifest = render(node)[API].manifest
    manifest["metadata"] |= {"uid": "theirs", "creationTimestamp": None}
    manifest["spec"]["containers"][0]["resources"]["requests"]["memory"] = "1024Mi"
    theirs = node.write(f"{DATA}/agent/pod-manifests/{API}.yaml", json.dumps(manifest)).read_text()
    assert render(node)[API].path.read_text() == theirs
    assert render(node, "--v", "2")[API].manifest["metadata"]["uid"] != "theirs"


@pytest.mark.parametrize("seed", range(3))
def test_any_text_reads_back_as_itself(node, seed):
    texts = awkward_texts(random.Random(seed), 400)
    lists = {
        "kube-proxy-arg": [f"zz={text}" for text in texts],
        "kube-proxy-extra-env": [f"NAME={text}" for text in texts],
        "node-label": [f"name={text}" for text in texts],
    }
    node.configure(yaml.dump(lists, Dumper=yaml.CSafeDumper, default_style='"', allow_unicode=seed > 0))
    pod = render(node, "--role", "agent")[PROXY]
    assert pod.values("zz") == texts
    assert [value for _, value in pod.env[1:]] == texts
    assert yaml.load(node.podstage("config", "show").stdout, yaml.CSafeLoader) == lists
