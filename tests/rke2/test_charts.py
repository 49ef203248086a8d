"""Each program takes the other's Addons, HelmCharts and Jobs as they are."""

import base64
import gzip
import json
import time

from support import archives, charts, stock
from support.charts import MANIFESTS, helm_object, inline, jobs, wait_deployed
from support.node import DATA
from support.system import eventually

VALUES = {"valuesContent": "word: <a & b>", "set": {"list": "a,b", "number": 3, "flag": "true"}}
SECRETS = {"valuesSecrets": [{"name": "words", "keys": ["a"]}]}
MARKS = "objectset.rio.cattle.io/"
FILES = {
    "plain": inline("plain", bootstrap=True),
    "rich": inline("rich", bootstrap=True, targetNamespace="other", createNamespace=True, timeout="5m", backOffLimit=7, **VALUES),
    "rich-config": helm_object("HelmChartConfig", "rich", valuesContent="key: other", failurePolicy="abort", **SECRETS),
    # Its Job never ends, as neither the repository nor its Secrets exist.
    "remote": helm_object(
        "HelmChart", "remote", chart="a", repo="https://charts.invalid", version="1.2", repoCA="text", plainHTTP=True,
        authSecret={"name": "a"}, dockerRegistrySecret={"name": "b"}, repoCAConfigMap={"name": "c"},
        podSecurityContext={"runAsUser": 5}, **SECRETS,
    ),
    "a-secret": "apiVersion: v1\nkind: Secret\nmetadata: {name: words, namespace: kube-system}\ndata: {a: YjogYw==}\n",
}


def owned(node):
    """Each marked object's identity and marks, and what its record says."""
    kinds = "helmcharts,helmchartconfigs,jobs,secrets,configmaps,serviceaccounts,clusterrolebindings"
    found = {}
    for item in node.get(kinds, f"--selector={MARKS}hash")["items"]:
        metadata = item["metadata"]
        marks = {key: value for key, value in (metadata["labels"] | metadata["annotations"]).items() if key.startswith(MARKS)}
        record = gzip.decompress(base64.b64decode(marks[MARKS + "applied"] + "==")).decode()
        found[item["kind"], metadata["name"]] = {"record": record, "uid": metadata["uid"], **marks}
    return found


def settle(node):
    """Until a chart that comes last is installed, and then for as long as RKE2 needs for one more look."""
    name = f"probe-{int(time.time())}"
    node.kubectl("create", "--filename=-", input=inline(name, bootstrap=True))
    wait_deployed(node, name)
    time.sleep(20)


def prepare(node, tmp_path):
    archives.write_archive(tmp_path / "helm.tar", charts.helper_images(stock.STOCK_RELEASE))
    node.copy(tmp_path / "helm.tar", f"{DATA}/agent/images/helm.tar")
    for name, text in FILES.items():
        node.write(f"{MANIFESTS}/{name}.yaml", text)


def wait_installed(node):
    def has_settled():
        before = jobs(node) if node.get("jobs") else {}
        time.sleep(10)
        return "helm-install-remote" in before and before == jobs(node) and before["helm-install-rich"]["status"].get("succeeded")

    wait_deployed(node, "plain")
    eventually(has_settled, "the Jobs to end", limit=300)


def unchanged(node, before):
    now = owned(node)
    changes = [f"{key}\n{was}\n{now.get(key)}" for key, was in before.items() if now.get(key) != was]
    assert not changes, "\n".join(changes)


def test_a_takeover_and_a_hand_back_run_no_job_again(new_node, tmp_path):
    node = new_node("stock")
    prepare(node, tmp_path)
    node.start_rke2()
    wait_installed(node)
    before = owned(node)
    node.take_over()
    settle(node)
    unchanged(node, before)
    node.start_rke2()
    settle(node)
    unchanged(node, before)


def test_rke2_keeps_what_podstage_has_made_and_can_prune_it(new_node, tmp_path):
    node = new_node("own")
    prepare(node, tmp_path)
    node.start()
    wait_installed(node)
    before = owned(node)
    assert len(before) == 5 + 3 * 5, json.dumps(list(before))
    node.start_rke2()
    settle(node)
    unchanged(node, before)
    node.write(f"{MANIFESTS}/plain.yaml", "")
    eventually(lambda: not node.get("helmchart", "plain") and not node.get("configmap", "plain"), "RKE2 to uninstall it", limit=180)
