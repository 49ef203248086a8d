#include "base/crypto.h"
#include "cluster/tasks.h"
#include "node/pki/bootstrap.h"
#include "support/fake_api.h"
#include "support/fake_etcd.h"
#include "support/test_node.h"

namespace podstage::test {
namespace {

struct TaskRig {
  TestNode node;
  FakeApi api;
  FakeEtcd etcd;
  Shared<Strings> warnings;
  ClusterTasks tasks{node.root(), api, etcd, {.notice = [this](const Notice& notice) {
                       if (notice.level != Notice::Level::warning) return;
                       warnings.change([&](Strings& all) { all.push_back(describe(notice.text)); });
                     }}};

  const Layout layout{TestNode::data_dir};

  TaskRig() {
    node.write(layout.server() / "token", "K10ab::server:password\n");
    for (const auto& [name, path] : bootstrap_paths(layout)) node.write(path, name);
  }

  void run_tasks(std::string_view yaml = {}) {
    tasks.follow(node.configure(yaml));
    tasks.finish(std::chrono::minutes(1), {});
  }
  [[nodiscard]] BootstrapData stored() const {
    return must(decrypt_bootstrap(etcd.cluster.get().keys.at(bootstrap_key("password")), "password"));
  }
  // As if the cluster had got this CA `age` ago.
  void store_server_ca(const std::string& content, std::chrono::hours age) {
    BootstrapData data = must(read_bootstrap_files(node.root(), layout));
    data["ServerCA"] = {content, WallClock::now() - age};
    etcd.cluster.change([&](auto& it) { it.keys[bootstrap_key("password")] = encrypt_bootstrap(data, "password"); });
  }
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
  run_tasks();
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
  tasks.finish(std::chrono::minutes(1), {});  // A file that is cut off is rightly applied again.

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

TEST_CASE_METHOD(TaskRig, "A bundled chart is uninstalled if it is disabled, not if it cannot be staged", "[cluster]") {
  const fs::path charts = node.configure("").runtime_folder() / "charts";
  node.write(charts / "rke2-coredns.yaml/a-folder-cannot-be-read", "");
  node.write(charts / "rke2-metrics-server.yaml", "");
  api.cluster.change([](auto& it) { it.addons = {"rke2-coredns", "rke2-metrics-server"}; });
  tasks.follow(node.configure("disable: rke2-metrics-server"));
  // Addons start in the order of their names.
  REQUIRE(eventually([&] { return has_item(api.cluster.get().deleted, "rke2-metrics-server"); }));
  CHECK_FALSE(has_item(api.cluster.get().deleted, "rke2-coredns"));
}

TEST_CASE_METHOD(TaskRig, "A worker only labels its own Node", "[cluster]") {
  tasks.follow(node.configure("", Role::agent));
  tasks.finish(std::chrono::minutes(1), {});
  CHECK(api.cluster.get().patches.size() == 1);
  CHECK_THAT(api.patch_of("node-1"), Contains("rke2.io/hostname") && !Contains("control-plane"));
}

TEST_CASE_METHOD(TaskRig, "A cluster without bootstrap data gets all of it, once", "[cluster]") {
  node.remove(layout.cred() / "ipsec.psk");
  run_tasks();
  CHECK(stored().size() == 15);
  CHECK(stored().at("IPSECKey").content == node.read(layout.cred() / "ipsec.psk"));
  const auto before = etcd.cluster.get().keys;
  CHECK(eventually([&] { return etcd.cluster.get().keys["rke2/apiaddresses"] == R"(["10.0.0.1:6443"])"; }));
  run_tasks();
  CHECK(etcd.cluster.get().keys.at(bootstrap_key("password")) == before.at(bootstrap_key("password")));
  CHECK(warnings.get() == Strings{});
}

TEST_CASE_METHOD(TaskRig, "Of two versions of a bootstrap file, the later wins", "[cluster]") {
  const fs::path file = layout.tls() / "server-ca.crt";
  SECTION("the cluster's") {
    store_server_ca("rotated", std::chrono::hours(-1));
    run_tasks();
    CHECK(node.read(file) == "rotated");
    CHECK(node.read(fmt::format("{}.replaced-{}", file, sha256_hex("ServerCA").substr(0, 12))) == "ServerCA");
  }
  SECTION("a lone server's") {
    store_server_ca("old", std::chrono::hours(1));
    run_tasks();
    CHECK(stored().at("ServerCA").content == "ServerCA");
  }
  SECTION("but one server of several changes nothing") {
    etcd.cluster.change([](auto& it) { it.members.push_back(FakeEtcd::member(2)); });
    store_server_ca("old", std::chrono::hours(1));
    run_tasks();
    CHECK(stored().at("ServerCA").content == "old");
    CHECK(node.read(file) == "ServerCA");
    CHECK_THAT(join(warnings.get(), "\n"), Contains("server-ca.crt") && Contains("other servers"));
  }
}

TEST_CASE_METHOD(TaskRig, "The bootstrap data of another token is left alone", "[cluster]") {
  etcd.cluster.change([](auto& it) { it.keys[bootstrap_key("other")] = "theirs"; });
  run_tasks();
  CHECK_FALSE(etcd.cluster.get().keys.contains(bootstrap_key("password")));
  CHECK_THAT(join(warnings.get(), "\n"), Contains("not the cluster's token") && !Contains("password"));
}

TEST_CASE_METHOD(TaskRig, "A deleted Node loses its password, its etcd member and RKE2's finalizers", "[cluster]") {
  api.cluster.change([](auto& it) {
    it.other_nodes = Json::parse(R"([{"metadata": {"name": "stays", "finalizers": ["wrangler.cattle.io/node"]}},
      {"metadata": {"name": "gone", "resourceVersion": "7", "deletionTimestamp": "2026-01-01T00:00:00Z",
       "finalizers": ["wrangler.cattle.io/node", "example.com/own", "wrangler.cattle.io/managed-etcd-controller"],
       "annotations": {"etcd.rke2.cattle.io/node-name": "gone-1", "etcd.rke2.cattle.io/node-address": "10.0.0.2"}}}])");
  });
  etcd.cluster.change([](auto& it) {
    it.members = {
        FakeEtcd::member(1), {2, "gone-1", {"https://10.0.0.2:2380"}}, {3, "gone-1", {"https://10.0.0.22:2380"}}};
    it.leader = 2;
  });
  run_tasks();
  REQUIRE(gets("gone"));
  CHECK(api.patch_of("gone") == R"({"metadata":{"finalizers":["example.com/own"],"resourceVersion":"7"}})");
  CHECK(api.cluster.get().deleted == Strings{"gone.node-password.rke2"});
  CHECK(etcd.cluster.get().done == Strings{"lead 1", "remove 2"});
  CHECK(api.patch_of("stays").empty());
}

TEST_CASE_METHOD(TaskRig, "The annotation removes a member, but never the last voter", "[cluster]") {
  api.cluster.change([](auto& it) {
    it.other_nodes = Json::parse(
        R"([{"metadata": {"name": "node-2", "resourceVersion": "7", "annotations": {"etcd.rke2.cattle.io/remove": "true",
       "etcd.rke2.cattle.io/node-name": "node-2-abcd", "etcd.rke2.cattle.io/node-address": "10.0.0.2"}}}])");
  });
  const bool is_last = GENERATE(false, true);
  etcd.cluster.change([&](auto& it) {
    it.members = {FakeEtcd::member(1, /*is_learner=*/is_last), FakeEtcd::member(2)};
  });
  run_tasks();
  REQUIRE(gets("node-2"));
  const Json annotations = Json::parse(api.patch_of("node-2")).at("metadata").at("annotations");
  CHECK(annotations.at("etcd.rke2.cattle.io/remove").is_null());
  CHECK(annotations.value("etcd.rke2.cattle.io/removed-node-name", "") == (is_last ? "" : "node-2-abcd"));
  CHECK(etcd.cluster.get().members.size() == (is_last ? 2 : 1));
}

TEST_CASE_METHOD(TaskRig, "The Node's annotations have the settings, and no secret", "[cluster]") {
  run_tasks("token: password\ntls-san: [a, b]");
  REQUIRE(gets("node-1"));
  const Json annotations = Json::parse(api.patch_of("node-1")).at("metadata").at("annotations");
  CHECK(
      annotations.at("rke2.io/node-args") ==
      R"(["server","--node-name","node-1","--node-ip","10.0.0.1","--token","********","--tls-san","a","--tls-san","b"])");
  CHECK(annotations.at("etcd.rke2.cattle.io/node-address") == "10.0.0.1");
}

}  // namespace podstage::test
