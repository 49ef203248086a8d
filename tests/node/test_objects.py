"""What a server puts in the cluster."""

import json

import pytest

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
    server.write(f"{MANIFESTS}/mixed.yaml", config_map("bad", "[1]") + config_map("good"))
    server.write(f"{MANIFESTS}/widgets.yaml", WIDGETS)
    server.wait_for("widgets.example.org", "first", "--namespace=widgets")
    assert server.get("configmap", "good")
    assert not server.get("configmap", "skipped")
    assert server.journal(f"CONFIG_FILE={MANIFESTS}/mixed.yaml", "CONFIG_LINE=2")
    assert "mixed.yaml:2" in server.podstage("status").stdout
    server.sh(f"cd {MANIFESTS} && rm skipped.yaml mixed.yaml widgets.yaml")


@pytest.mark.deep
def test_a_slow_webhook_holds_up_no_other_file_and_is_told_with_file_and_line(server):
    mute = "import socket, time; port = socket.create_server(('127.0.0.1', 8443)); time.sleep(600)"
    server.run("systemd-run", "--unit=mute", "python3", "-c", mute)
    hook = {"name": "slow.example.org", "clientConfig": {"url": "https://127.0.0.1:8443"}, "timeoutSeconds": 30}
    hook |= {"admissionReviewVersions": ["v1"], "sideEffects": "None"}
    hook["rules"] = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}]
    hook["matchConditions"] = [{"name": "one", "expression": "object.metadata.name == 'held'"}]
    hooks = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "slow"}}
    server.kubectl("create", "--filename=-", input=json.dumps(hooks | {"webhooks": [hook]}))
    trial = "create", "configmap", "held", "--dry-run=server", "--request-timeout=1s"
    eventually(lambda: server.kubectl(*trial, status=None).returncode != 0, "the webhook")

    server.write(f"{MANIFESTS}/a-held.yaml", config_map("held"))
    server.write(f"{MANIFESTS}/b-free.yaml", config_map("free"))
    server.wait_for("configmap", "free")
    eventually(lambda: "a-held.yaml:2" in server.podstage("status").stdout, "the finding")
    assert not server.get("configmap", "held")
    server.kubectl("delete", "validatingwebhookconfiguration/slow")
    server.run("systemctl", "stop", "mute")
    server.wait_for("configmap", "held")
    eventually(lambda: "a-held" not in server.podstage("status").stdout, "the finding to go")


def test_a_file_adopts_its_objects_and_prunes_what_it_loses_and_nothing_else(server):
    def data(name):
        return (server.get("configmap", name) or {}).get("data")

    server.kubectl("apply", "--server-side", "--field-manager=podstage", "--filename=-", input=config_map("adopted", "old"))
    spared = config_map("spared").replace("name: spared", "name: spared, labels: {objectset.rio.cattle.io/prune: 'false'}")
    server.write(f"{MANIFESTS}/set.yaml", config_map("adopted", "new, b: dropped") + config_map("lost") + spared)
    addon = server.wait_for("addon", "set")
    assert addon["spec"]["checksum"] == server.run("sha256sum", f"{MANIFESTS}/set.yaml").stdout.split()[0]
    server.kubectl("patch", "--namespace=kube-system", "configmap/adopted", "--patch", '{"data": {"c": "theirs"}}')
    server.write(f"{MANIFESTS}/set.yaml", config_map("adopted", "newer"))
    eventually(lambda: not data("lost"), "the pruning")
    assert data("adopted") == {"a": "newer", "c": "theirs"} and data("spared")

    def secret(kind):
        return f"{{apiVersion: v1, kind: Secret, metadata: {{name: retyped, namespace: kube-system}}, type: {kind}}}"

    server.write(f"{MANIFESTS}/secret.yaml", secret("example.org/one"))
    server.wait_for("secret", "retyped")
    server.write(f"{MANIFESTS}/secret.yaml", secret("kubernetes.io/tls"))  # Not valid without its keys.
    eventually(lambda: "secret.yaml:1" in server.podstage("status").stdout, "the refusal")
    assert server.get("secret", "retyped")["type"] == "example.org/one"
    server.write(f"{MANIFESTS}/secret.yaml", secret("example.org/two"))
    eventually(lambda: (server.get("secret", "retyped") or {}).get("type") == "example.org/two", "the new Secret")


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
