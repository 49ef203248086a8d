#include <random>

#include "addons/files.h"
#include "addons/go_gzip.h"
#include "addons/merge.h"
#include "addons/package.h"
#include "base/crypto.h"
#include "cluster/report.h"
#include "support/test_node.h"

namespace podstage::test {
namespace {

const fs::path manifests = TestNode::data("server/manifests");

std::string object_text(std::string_view kind, std::string_view name) {
  return fmt::format("---\napiVersion: v1\nkind: {}\nmetadata: {{name: {}}}\n", kind, name);
}

Strings object_names(const AddonContent& content) {
  Strings names;
  for (const ManifestObject& object : content.objects) names.push_back(object_name(object.json));
  return names;
}

}  // namespace

TEST_CASE("Files with the same first name are one Addon, in which Namespaces and CRDs come first", "[addons]") {
  const TestNode node;
  node.write(manifests / "a.yaml",
             "\xEF\xBB\xBF# comment\r\n" + object_text("Widget", "w") + "---\n" + object_text("Namespace", "ns"));
  node.write(
      manifests / "b/a.more.JSON",
      R"({"kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "n"}}]})");
  node.write(manifests / "z.yml", "");
  const Addons addons = find_addons(node.root(), {}, {});
  REQUIRE(addons.all.size() == 2);
  CHECK(object_names(read_addon(node.root(), addons.all[0])) == Strings{"Namespace ns", "Widget w", "Secret n/s"});
  CHECK(read_addon(node.root(), addons.all[1]).checksum == sha256_hex(""));
}

TEST_CASE("`disable` beats a .skip file, which counts in every folder", "[addons]") {
  const TestNode node;
  for (const char* name : {"off.yaml", "off.yaml.skip", "folder/a.yaml", "skipped.yaml", "deep/skipped.yaml.skip",
                           ".hidden.yaml", "old.yaml.bak", "offer.yaml", "folders/b.yaml"}) {
    node.write(manifests / name, "");
  }
  Strings states;
  for (const Addon& addon : find_addons(node.root(), {}, {"off", "folder"}).all)
    states.push_back(addon.name + (!addon.disabled.empty() ? " disabled" : !addon.skipped.empty() ? " skipped" : ""));
  CHECK(states == Strings{"a disabled", "b", "off disabled", "offer", "skipped skipped"});
}

TEST_CASE("A bad manifest is named with its line, and gives no object", "[addons]") {
  const TestNode node;
  const std::string bad = GENERATE("a: [", "just text", "kind: Pod", "{apiVersion: v1, kind: Pod, metadata: {name: 5}}",
                                   "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: [b]}}",
                                   "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: [b]}}");
  node.write(manifests / "bad.yaml", object_text("Pod", "half") + "---\n" + bad);
  const AddonContent content = read_addon(node.root(), {.files = {manifests / "bad.yaml"}});
  CHECK_THAT(describe(content.errors.at(0)), Contains("bad.yaml:6"));
  CHECK(content.objects.empty());
}

TEST_CASE("An answer of the API means applied, waiting or failed, and quotes no Secret", "[addons]") {
  ClusterReport report;
  for (const auto& [name, status] :
       {std::pair{"Pod a", 201}, {"Pod b", 404}, {"Pod c", 503}, {"Pod d", 422}, {"Secret e", 422}})
    record_answer(report, name, Origin{"a.yaml", 1},
                  HttpResponse{.status = status, .body = R"({"message": "hunter2"})"});
  CHECK(report.applied == Strings{"Pod a"});
  CHECK(report.waiting.size() == 2);
  CHECK(report.failed.at(0).problem == "Pod d: hunter2");
  CHECK_THAT(report.failed.at(1).problem, !Contains("hunter2"));
}

TEST_CASE("A merge drops what the file has lost, and keeps what others have added", "[addons]") {
  const auto [before, wanted, present, result] = GENERATE(table<std::string, std::string, std::string, std::string>({
      {R"({"a": 1, "b": 1})", R"({"a": 2})", R"({"a": 1, "b": 1, "c": 1})", R"({"a": 2, "c": 1})"},
      {"null", R"({"a": {"b": 2}, "c": null})", R"({"a": {"d": 1}, "c": 1})", R"({"a": {"b": 2, "d": 1}})"},
      {R"({"args": ["x", "y"]})", R"({"args": ["y"]})", R"({"args": ["x", "y", "z"]})", R"({"args": ["y"]})"},
      {R"({"rules": [{"a": 1}]})", R"({"rules": [{"a": 1}]})", R"({"rules": [{"a": 1, "default": 1}]})",
       R"({"rules": [{"a": 1, "default": 1}]})"},
      {R"({"rules": [{"a": 1, "b": 1}]})", R"({"rules": [{"a": 1}]})", R"({"rules": [{"a": 1, "b": 1}]})",
       R"({"rules": [{"a": 1}]})"},
      {R"({"env": [{"name": "a"}, {"name": "b"}]})", R"({"env": [{"name": "b", "value": "1"}]})",
       R"({"env": [{"name": "a"}, {"name": "injected"}, {"name": "b"}]})",
       R"({"env": [{"name": "b", "value": "1"}, {"name": "injected"}]})"},
      {R"({"ports": [{"port": 53}, {"port": 53, "protocol": "UDP"}]})", R"({"ports": [{"port": 53}]})",
       R"({"ports": [{"port": 53, "protocol": "TCP", "nodePort": 1}, {"port": 53, "protocol": "UDP"}]})",
       R"({"ports": [{"port": 53, "protocol": "TCP", "nodePort": 1}]})"},
  }));
  CHECK(merge_three_ways(Json::parse(before), Json::parse(wanted), Json::parse(present)) == Json::parse(result));
}

TEST_CASE("An object's marks are RKE2's, and its record has no long text", "[addons]") {
  const ObjectSet set{"", "k3s.cattle.io/v1, Kind=Addon", "rke2-coredns", "kube-system"};
  Json object = bare_object("v1", "ConfigMap", "", "a");
  object["data"]["text"] = std::string(100, '<');
  const Json marked = set.marked(object);
  CHECK(set.selector() == "objectset.rio.cattle.io/hash=f68201c46c5ebe4d2b9cec694e95f38f1e42f2d0");
  CHECK(marked["data"] == object["data"]);
  CHECK(last_applied(marked)["data"]["text"] == std::string(64, '<'));
  CHECK(last_applied(marked)["metadata"]["labels"] == marked["metadata"]["labels"]);
}

TEST_CASE("Any text comes back from the record's gzip", "[addons]") {
  std::mt19937 random(GENERATE(range(0U, 40U)));
  std::string text(1 + random() % (1U << (1 + random() % 17)), 'a');
  const auto letters = 1 + random() % (1U << random() % 9);
  for (char& letter : text) letter = static_cast<char>(std::min(random() % letters, random() % letters));
  CHECK(gunzip_base64(to_base64(gzip_as_go_does(text))) == text);
}

TEST_CASE("The record's gzip has the bytes of Go 1.26's", "[addons]") {
  std::string text;
  for (int number = 0; number < 300; ++number)
    text += fmt::format(R"({{"name":"item-{}","value":"{:x}"}},)", number % 17, number * number * 7919);
  CHECK(sha256_hex(gzip_as_go_does(text)) == "831f39cd053acc7ce0167d0e10d26effa765ae4d636234684a3ebbc96246df9d");
}

}  // namespace podstage::test
