#include "cluster/manifests.h"

#include "base/json.h"
#include "cluster/objects.h"
#include "support/test_node.h"

namespace podstage::test {
namespace {

const fs::path manifests = TestNode::data("server/manifests");

std::string object_text(std::string_view kind, std::string_view name, std::string_view version = "v1") {
  return fmt::format("---\napiVersion: {}\nkind: {}\nmetadata: {{name: {}}}\n", version, kind, name);
}

Strings object_names(const Manifests& read) {
  Strings names;
  for (const ManifestObject& object : read.objects) names.push_back(object_name(*object.json));
  return names;
}

}  // namespace

TEST_CASE("Namespaces and CRDs come first, then objects by file and position", "[manifests]") {
  const TestNode node;
  node.write(manifests / "a.yaml",
             "\xEF\xBB\xBF# comment\r\n" + object_text("Widget", "w") + "---\n" + object_text("Pod", "p"));
  node.write(
      manifests / "b/c.JSON",
      R"({"kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "n"}}]})");
  node.write(manifests / "z.yml", object_text("CustomResourceDefinition", "widgets") + object_text("Namespace", "ns"));
  const Manifests read = read_manifests(node.root(), {}, {});
  CHECK(read.errors.empty());
  CHECK(object_names(read) ==
        Strings{"CustomResourceDefinition widgets", "Namespace ns", "Widget w", "Pod p", "Secret n/s"});
}

TEST_CASE("Disabled, skipped, hidden and other files are left out", "[manifests]") {
  const TestNode node;
  for (const char* name : {"off.yaml", "deep/off.yml", "folder/a.yaml", "skipped.yaml", "skipped.yaml.skip",
                           ".hidden.yaml", "old.yaml.bak"}) {
    node.write(manifests / name, object_text("HelmChart", "unwanted", "helm.cattle.io/v1"));
  }
  node.write(manifests / "offer.yaml",
             object_text("HelmChart", "wanted", "helm.cattle.io/v1") + object_text("Pod", "p"));
  CHECK(find_helm_charts(node.root(), node.configure("disable: off, folder")) == Strings{"HelmChart wanted"});
}

TEST_CASE("A bad manifest is named, gives no object and stops no other", "[manifests]") {
  const TestNode node;
  const std::string bad = GENERATE("a: [", "just text", "kind: Pod", "{apiVersion: v1, kind: Pod, metadata: {name: 5}}",
                                   "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: [b]}}");
  node.write(manifests / "bad.yaml", object_text("Pod", "half") + "---\n" + bad);
  node.write(manifests / "good.yaml", object_text("Pod", "good"));
  const Manifests read = read_manifests(node.root(), {}, {});
  CHECK_THAT(describe(read.errors.at(0)), Contains("bad.yaml:6"));
  CHECK(object_names(read) == Strings{"Pod good"});
}

TEST_CASE("An answer of the API means applied, waiting or failed, and quotes no Secret", "[manifests]") {
  ClusterReport report;
  const auto answer = [&](const std::string& name, int status) {
    record_answer(report, name, Origin{"a.yaml", 1},
                  HttpResponse{.status = status, .body = R"({"message": "hunter2"})"});
  };
  answer("Pod a", 201);
  answer("Pod b", 404);
  answer("Pod c", 503);
  answer("Pod d", 422);
  answer("Secret e", 422);
  CHECK(report.applied == Strings{"Pod a"});
  CHECK(report.waiting.size() == 2);
  CHECK(report.failed.at(0).problem == "Pod d: hunter2");
  CHECK_THAT(report.failed.at(1).problem, !Contains("hunter2"));
}

}  // namespace podstage::test
