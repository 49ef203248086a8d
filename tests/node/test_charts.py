"""The bundled charts and the Helm controller, with real Helm in a stand-in for RKE2's job image."""

import json

import pytest

from support import bundle, charts, kubernetes
from support.charts import MANIFESTS, helm_object, inline, jobs, standing, wait_deployed
from support.cluster import ClusterNode
from support.node import DATA
from support.shared import Stage
from support.system import eventually

BUNDLED = ["rke2-canal", "rke2-coredns", "rke2-metrics-server"]


def boot(node, minor="1.34"):
    node.on_disk(f"{MANIFESTS}/cni.yaml").unlink()
    node.tarball = charts.tarball(minor)
    node.install().start()
    node.wait_ready()
    for name in BUNDLED:
        wait_deployed(node, name)


@pytest.fixture
def charted(shared_node):
    return shared_node("charted", {Stage.FRESH: boot})


def note(node, name):
    return (node.get("configmap", name) or {}).get("data")


def findings(node):
    return " ".join(one["problem"] for one in node.report("charts", "list")["findings"])


def planned(node, *flags):
    return [(one["action"], one["name"]) for one in node.report("plan", *flags, status=None)["charts"]]


@pytest.mark.stage(Stage.FRESH)
def test_a_new_cluster_gets_its_network_and_dns_from_the_tarball_alone(charted):
    assert [chart["name"] for chart in charted.report("charts", "list")["charts"]] == BUNDLED
    charted.run_pod("asker")
    lookup = "exec", "--namespace=kube-system", "asker", "--", "nslookup", "kubernetes.default.svc.cluster.local"
    eventually(lambda: "10.43.0.1\n" in charted.kubectl(*lookup, status=None).stdout, "the name of the API")
    assert 'podstage_chart_revision{namespace="kube-system",chart="rke2-canal",status="deployed"} 1' in charted.podstage("metrics").stdout
    assert charted.get("lease", "rke2")["spec"]["holderIdentity"] == charted.name
    assert note(charted, "cluster-dns") == {"clusterDNS": "10.43.0.10", "clusterDomain": "cluster.local"}
    assert planned(charted) == [] and findings(charted) == ""


def test_a_config_changes_a_value_and_disable_removes_a_chart_but_not_the_network(charted):
    name = "rke2-metrics-server"
    values = "{word: changed, global: {clusterDomain: mine}}"
    charted.write(f"{MANIFESTS}/values.yaml", helm_object("HelmChartConfig", name, valuesContent=values))
    wait_deployed(charted, name, 2)
    assert note(charted, name)["word"] == "changed"
    assert "no effect on global.clusterDomain" in findings(charted)

    assert planned(charted, "--cni=cilium") == [("install", "rke2-cilium"), ("uninstall", "rke2-canal")]
    charted.configure("cni: cilium\n", "60-charts.yaml")
    assert "podstage-allow-cni-uninstall" in charted.podstage("reload", status=1).stderr

    charted.configure(f"disable: {name}\n", "60-charts.yaml")
    assert planned(charted) == [("uninstall", name)]
    charted.podstage("reload")
    eventually(lambda: not charted.get("helmchart", name), "the chart to go")
    assert not note(charted, name) and not charted.get("addon", name) and not charted.exists(f"{MANIFESTS}/{name}.yaml")
    assert not charted.get("clusterrolebinding", f"helm-kube-system-{name}")
    assert f"the HelmChartConfig kube-system/{name} does nothing" in findings(charted)
    charted.write(f"{MANIFESTS}/values.yaml", "")
    eventually(lambda: findings(charted) == "", "the config to be pruned")


def test_a_failed_upgrade_of_a_vital_chart_is_told_and_uninstalls_nothing(charted):
    def set_values(values):
        charted.write(f"{MANIFESTS}/vital.yaml", inline("vital", bootstrap=True, valuesContent=values))

    set_values("word: first")
    wait_deployed(charted, "vital")
    uid = charted.get("configmap", "vital")["metadata"]["uid"]
    set_values("key: not valid")
    eventually(lambda: "policy is to abort" in standing(charted, "vital")["last_error"], "the second try")
    assert "the chart kube-system/vital fails" in charted.podstage("doctor", status=None).stdout
    set_values("word: mended")
    wait_deployed(charted, "vital", 2)
    assert note(charted, "vital")["word"] == "mended" and charted.get("configmap", "vital")["metadata"]["uid"] == uid


@pytest.mark.deep
def test_a_chart_from_a_repository_follows_the_secret_with_its_values(charted):
    index = {"apiVersion": "v1", "entries": {"remote": [{"apiVersion": "v2", "name": "remote", "version": "1.0.0", "urls": ["a.tgz"]}]}}
    charted.write("/srv/charts/index.yaml", json.dumps(index))
    (charted.disk.root / "srv/charts/a.tgz").write_bytes(charts.package("remote"))
    charted.run("systemd-run", "python3", "-m", "http.server", "--directory=/srv/charts", "8879")

    def set_word(word):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "words", "namespace": "kube-system"}}
        charted.kubectl("apply", "--filename=-", input=json.dumps(secret | {"stringData": {"a": f"word: {word}"}}))

    set_word("one")
    spec = {"chart": "remote", "repo": f"http://{charted.address}:8879", "valuesSecrets": [{"name": "words", "keys": ["a"]}]}
    charted.kubectl("apply", "--filename=-", input=helm_object("HelmChart", "remote", **spec))
    wait_deployed(charted, "remote")
    set_word("two")
    wait_deployed(charted, "remote", 2)
    assert note(charted, "remote")["word"] == "two"


@pytest.mark.deep
@pytest.mark.stage(Stage.SHAKEN)
def test_the_controller_outlives_the_api_server_and_a_lost_lease_and_runs_no_job_again(charted):
    before = {name: job["metadata"]["uid"] for name, job in jobs(charted).items()}
    charted.configure("kube-apiserver-arg+: [v=1]\n", "61-api.yaml")
    charted.podstage("reload")
    charted.run("systemctl", "restart", charted.unit)
    charted.wait_healthy()

    lost = {"spec": {"holderIdentity": "another", "leaseDurationSeconds": 30}}
    charted.kubectl("patch", "--namespace=kube-system", "lease/rke2", "--type=merge", "--patch", json.dumps(lost))
    charted.run("sleep", "7")  # The holder looks every 5 s.
    charted.write(f"{MANIFESTS}/later.yaml", inline("later", bootstrap=True))
    wait_deployed(charted, "later")
    lease, after = charted.get("lease", "rke2")["spec"], jobs(charted)
    assert lease["holderIdentity"] == charted.name
    assert after["helm-install-later"]["metadata"]["creationTimestamp"][:19] >= lease["acquireTime"][:19]
    assert {name: after[name]["metadata"]["uid"] for name in before} == before


@pytest.mark.deep
def test_a_new_release_upgrades_its_charts_once_every_server_runs_it():
    name, release = "rke2-metrics-server", kubernetes.RELEASES["1.34"]
    with ClusterNode("rising", minor="1.33") as node:
        boot(node, "1.33")
        other = {"apiVersion": "v1", "kind": "Node", "status": {"nodeInfo": {"kubeletVersion": kubernetes.RELEASES["1.33"]}}}
        other["metadata"] = {"name": "behind", "labels": {"node-role.kubernetes.io/control-plane": "true"}}
        node.kubectl("create", "--filename=-", input=json.dumps(other))
        node.copy(charts.tarball(), f"{DATA}/agent/images/new-{bundle.FILE_NAME}")
        node.configure(f"podstage-release: {release}\n", "99-release.yaml")
        assert ("upgrade", name) in planned(node)
        node.podstage("reload", timeout=600)
        eventually(lambda: "as the server behind runs v1.33" in findings(node), "the charts to wait")
        assert standing(node, name)["version"] == "1.33.0"
        node.kubectl("delete", "node", "behind")
        eventually(lambda: note(node, name)["version"] == "1.34.0", "the new chart", limit=240)
