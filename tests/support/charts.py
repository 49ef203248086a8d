"""Small charts under the names of RKE2's, and a stand-in for its job image, with the real Helm and CoreDNS."""

import base64
import gzip
import json
import shutil
from pathlib import Path

from support import archives, bundle, kubernetes
from support.archives import Image, layer
from support.cache import cached, download
from support.node import DATA
from support.system import SOURCE, eventually

MANIFESTS = f"{DATA}/server/manifests"
COREDNS_IMAGE = "rancher/hardened-coredns:from-conda-forge"
# It keeps to what RKE2's job image does with each variable, and with a release that has failed.
ENTRY = """#!/bin/sh -e
export HELM_CACHE_HOME=/home/klipper-helm/.cache HELM_CONFIG_HOME=/home/klipper-helm/.config
helm() { /usr/local/bin/helm --namespace "$TARGET_NAMESPACE" "$@"; }
[ "$1" != delete ] || { helm uninstall "$NAME" --ignore-not-found; exit; }
shift
if [ -e "/chart/$NAME.tgz.base64" ]; then
  base64 -d "/chart/$NAME.tgz.base64" >/tmp/chart.tgz
  CHART=/tmp/chart.tgz
elif [ "$REPO" ]; then
  helm repo add "$NAME" "$REPO"
fi
for file in /config/*.yaml; do [ ! -e "$file" ] || set -- "$@" --values "$file"; done
[ -z "$CONFIG_HASH" ] || set -- "$@" --labels "helmcharts.helm.cattle.io/configHash=$CONFIG_HASH"
if helm status "$NAME" 2>/dev/null | grep -q '^STATUS: failed'; then
  case $FAILURE_POLICY in
    reinstall) helm uninstall "$NAME" ;;
    abort) echo "Error: the release has failed, and the policy is to abort" && exit 1 ;;
  esac
fi
helm upgrade --install "$NAME" "$CHART" "$@"
"""
COREDNS = """\
apiVersion: v1
kind: ServiceAccount
metadata: {name: coredns}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: coredns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns}
data:
  Corefile: |
    .:1053 {
      kubernetes {{ .Values.global.clusterDomain }}
    }
---
apiVersion: v1
kind: Service
metadata: {name: coredns}
spec:
  clusterIP: {{ .Values.global.clusterDNS }}
  selector: {k8s-app: kube-dns}
  ports: [{port: 53, targetPort: 1053, protocol: UDP}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns}
spec:
  selector: {matchLabels: {k8s-app: kube-dns}}
  template:
    metadata: {labels: {k8s-app: kube-dns}}
    spec:
      serviceAccountName: coredns
      dnsPolicy: Default
      containers:
        - {name: coredns, image: IMAGE, command: [coredns, -conf, /conf/Corefile], volumeMounts: [{name: conf, mountPath: /conf}]}
      volumes: [{name: conf, configMap: {name: coredns}}]
""".replace("IMAGE", COREDNS_IMAGE)
# The API refuses it if `key` has a space.
NOTE = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  version: {{ .Chart.Version | quote }}
  {{ .Values.key | default "word" }}: {{ .Values.word | default "none" | quote }}
"""


def programs():
    def make(folder):
        packages = "kubernetes-helm=3.19", "coredns=1.8.4"
        download(shutil.which("micromamba"), "create", "--yes", "--prefix", folder / "env", "--channel", "conda-forge", *packages)

    return cached("helm-and-coredns", make) / "env/bin"


def package(name, version="1.0.0", template=NOTE):
    files = {"Chart.yaml": f"{{apiVersion: v2, name: {name}, version: {version}}}", "templates/all.yaml": template}
    return gzip.compress(archives.tar({f"{name}/{path}": text for path, text in files.items()}), mtime=0)


def helm_object(kind, name, **spec):
    metadata = {"name": name, "namespace": "kube-system"}
    return json.dumps({"apiVersion": "helm.cattle.io/v1", "kind": kind, "metadata": metadata, "spec": spec})


def inline(name, version="1.0.0", template=NOTE, **spec):
    return helm_object("HelmChart", name, chartContent=base64.b64encode(package(name, version, template)).decode(), **spec)


def runtime_layer(version):
    network = (SOURCE / "config/examples/bridge-cni.yaml").read_text()
    charts = {
        "rke2-canal": inline("rke2-canal", template=network, bootstrap=True),
        "rke2-coredns": inline("rke2-coredns", template=COREDNS, bootstrap=True),
        "rke2-cilium": inline("rke2-cilium", bootstrap=True),
        "rke2-metrics-server": inline("rke2-metrics-server", version),
        "rke2-snapshot-validation-webhook": "# This chart is retired.\n",
    }
    return layer({f"charts/{name}.yaml": text for name, text in charts.items()})


def helper_images(release):
    base, settings = bundle.base_layer(), bundle.SEARCH_PATH | {"Entrypoint": ["sh", "-e", "/entry"], "User": "1000"}
    return [
        Image(archives.job_image(release), [base, layer({"usr/local/bin/helm": programs() / "helm", "entry": ENTRY})], settings),
        Image(COREDNS_IMAGE, [base, layer({"usr/local/bin/coredns": programs() / "coredns"})], bundle.SEARCH_PATH),
        Image(bundle.BUSYBOX.removeprefix("docker.io/library/"), [base]),
    ]


def tarball(minor="1.34"):
    """As bundle.bootable(), with the charts. That of the metrics server has the minor in its version."""

    def make(folder):
        runtime, *core = bundle.core_images(minor)
        runtime.layers.append(runtime_layer(f"{minor}.0"))
        archives.write_archive(folder / bundle.FILE_NAME, [runtime, *core, *helper_images(kubernetes.RELEASES[minor])])

    return cached(f"charts-{minor}", make, (bundle.bootable(minor), Path(__file__).read_text())) / bundle.FILE_NAME


def standing(node, name):
    done = node.podstage("charts", "list", "--json", status=None)
    charts = json.loads(done.stdout)["charts"] if done.returncode == 0 else []
    return next((chart for chart in charts if chart["name"] == name), None)


def wait_deployed(node, name, revision=1):
    def deployed():
        chart = standing(node, name)
        return chart and (chart["revision"], chart["status"], chart["job"]["state"]) == (revision, "deployed", "complete")

    eventually(deployed, f"revision {revision} of {name}", limit=240)


def jobs(node):
    return {job["metadata"]["name"]: job for job in node.get("jobs")["items"]}
