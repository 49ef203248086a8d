#include "cluster/tasks.h"
#include "support/fake_api.h"
#include "support/test_node.h"

namespace podstage::test {
namespace {

struct TaskRig {
  TestNode node;
  FakeApi api;
  Shared<Strings> warnings;
  ClusterTasks tasks{node.root(), api, {.notice = [this](const Notice& notice) {
                       if (notice.level != Notice::Level::warning) return;
                       warnings.change([&](Strings& all) { all.push_back(describe(notice.text)); });
                     }}};

  void add_config_map(const std::string& name) const {
    node.write(TestNode::data("server/manifests") / (name + ".yaml"),
               fmt::format("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {}}}}}", name));
  }
  [[nodiscard]] bool gets(const std::string& name) const {
    return eventually([&] { return !api.patch_of(name).empty(); });
  }
  [[nodiscard]] bool has_watches(int count) const {
    return eventually([&] { return api.cluster.get().watches == count; });
  }
};

}  // namespace

TEST_CASE_METHOD(TaskRig, "An object that times out fails alone", "[cluster]") {
  for (const char* name : {"a-slow", "b-after"}) add_config_map(name);
  tasks.follow(node.configure());
  tasks.finish(std::chrono::minutes(1), {});
  for (const char* name : {"b-after", "node-1", "kube-apiserver-kubelet-admin"})
    CHECK_FALSE(api.patch_of(name).empty());
  REQUIRE(warnings.get().size() == 1);
  CHECK_THAT(warnings.get().front(), Contains("a-slow.yaml:1") && Contains("webhook"));
}

TEST_CASE_METHOD(TaskRig, "The tasks wait for the API server, and outlive its restart", "[cluster]") {
  api.cluster.change([](auto& cluster) { cluster = {.is_up = false, .node_uid = ""}; });
  add_config_map("early");
  tasks.follow(node.configure("node-label: [tier=gold]"));
  api.cluster.change([](auto& cluster) { cluster.is_up = true; });
  REQUIRE(gets("early"));
  REQUIRE(has_watches(1));

  api.cluster.change([](auto& cluster) { cluster.node_uid = "registered"; });
  REQUIRE(gets("node-1"));
  CHECK_THAT(api.patch_of("node-1"), Contains("gold"));

  api.cluster.change([](auto& cluster) { cluster.is_up = false; });
  REQUIRE(has_watches(0));
  api.cluster.change([](auto& cluster) { cluster = {.node_uid = "registered-again"}; });
  CHECK(gets("node-1"));
  CHECK(api.patch_of("early").empty());

  add_config_map("late");
  tasks.wake();
  CHECK(gets("late"));
  CHECK(warnings.get() == Strings{});
}

TEST_CASE_METHOD(TaskRig, "A worker only labels its own Node", "[cluster]") {
  tasks.follow(node.configure("", Role::agent));
  tasks.finish(std::chrono::minutes(1), {});
  CHECK(api.cluster.get().patches.size() == 1);
  CHECK_THAT(api.patch_of("node-1"), Contains("rke2.io/hostname") && !Contains("control-plane"));
}

}  // namespace podstage::test
