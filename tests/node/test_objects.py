"""What a server puts in the cluster."""

import json

from support.node import DATA
from support.system import eventually

MANIFESTS = f"{DATA}/server/manifests"
WIDGETS = """\
apiVersion: example.org/v1
kind: Widget
metadata: {name: first, namespace: widgets}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.org}
spec:
  group: example.org
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: widgets}}
"""


def config_map(name, value="text"):
    metadata = f"{{name: {name}, namespace: kube-system}}"
    return f"---\n{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, data: {{a: {value}}}}}\n"


def test_the_node_has_the_labels_and_annotations_that_rke2s_pods_rely_on(server):
    metadata = server.get("node", server.name)["metadata"]
    assert [metadata["labels"][f"node-role.kubernetes.io/{role}"] for role in ("control-plane", "etcd")] == ["true"] * 2
    assert [metadata["annotations"][f"rke2.io/{key}"] for key in ("hostname", "internal-ip")] == [
        server.name,
        server.address,
    ]


def test_manifests_are_applied_as_they_appear_and_a_bad_one_stops_no_other(server):
    server.write(f"{MANIFESTS}/skipped.yaml.skip", "")
    server.write(f"{MANIFESTS}/skipped.yaml", config_map("skipped"))
    server.write(
        f"{MANIFESTS}/chart.yaml", "{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: my-chart}}"
    )
    server.write(f"{MANIFESTS}/mixed.yaml", config_map("bad", "[1]") + config_map("good"))
    server.write(f"{MANIFESTS}/widgets.yaml", WIDGETS)
    server.wait_for("widgets.example.org", "first", "--namespace=widgets")
    assert [
        one["manager"] for one in server.get("configmap", "good", "--show-managed-fields")["metadata"]["managedFields"]
    ] == ["podstage"]
    assert not server.get("configmap", "skipped")
    assert server.journal(f"CONFIG_FILE={MANIFESTS}/mixed.yaml", "CONFIG_LINE=2")
    assert "Helm controller" in (status := server.podstage("status").stdout) and "my-chart" in status
    server.sh(f"cd {MANIFESTS} && rm skipped.yaml chart.yaml mixed.yaml widgets.yaml")


def test_rke2s_users_have_their_rights_which_are_mended_but_never_narrowed(server):
    def may(user, *action):
        return server.kubectl("auth", "can-i", f"--as={user}", *action, status=None).returncode == 0

    controller = "rke2-cloud-controller-manager"
    assert may(controller, "patch", "nodes") and not may(controller, "get", "secrets")
    assert may(controller, "get", "configmap/extension-apiserver-authentication", "--namespace=kube-system")

    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]
    server.kubectl("patch", "clusterrole", "system:rke2-controller", "--patch", json.dumps({"rules": rules}))
    server.run("touch", f"{MANIFESTS}/empty.yaml")
    eventually(lambda: may("system:rke2-controller", "get", "nodes"), "the role to be mended")
    assert may("system:rke2-controller", "get", "configmaps")
