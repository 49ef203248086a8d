#include "base/json.h"
#include "node/pods/document.h"
#include "node/pods/pods.h"
#include "support/checks.h"
#include "support/scratch.h"

namespace podstage::test {
namespace {

NodeConfig configured(const ScratchDir& dir, const std::string& yaml) {
  dir.write("/etc/rancher/rke2/config.yaml", "node-name: one\nnode-ip: 192.0.2.1\n" + yaml);
  const Interpretation read = interpret(read_config(dir.root(), Role::server, {}));
  must(require_no_errors(read.diagnostics));
  return {.settings = read.settings,
          .release = must(find_release(read.settings.release.value_or(Version{34, 10}))),
          .host = must(gather_host_facts(dir.root(), read.settings, {}))};
}

// Manifests too, by file name.
std::map<std::string, ManagedFile> rendered_files(const ScratchDir& dir, const std::string& yaml) {
  const NodeConfig config = configured(dir, yaml);
  const StaticPods rendered = render_pods(config, must(gather_pod_facts(dir.root(), config)));
  std::map<std::string, ManagedFile> files;
  for (const ManagedFile& file : rendered.side_files) files[file.path.filename()] = file;
  for (const StaticPod& pod : rendered.pods) {
    for (const ManagedFile& file : pod.side_files) files[file.path.filename()] = file;
    files[pod.manifest.path.filename()] = pod.manifest;
  }
  return files;
}

Json side_file(const std::string& name, const std::string& yaml) {
  return read_document(rendered_files(ScratchDir{}, yaml).at(name).content);
}

}  // namespace

TEST_CASE("etcd listens on loopback and on the node's address", "[pods]") {
  const Json etcd = side_file("config", "etcd-expose-metrics: true");
  CHECK(etcd["listen-client-urls"] == "https://127.0.0.1:2379,https://192.0.2.1:2379");
  CHECK(etcd["listen-metrics-urls"] == "http://127.0.0.1:2381,http://192.0.2.1:2381");
  CHECK(etcd["initial-cluster"] == etcd["name"].get<std::string>() + "=https://192.0.2.1:2380");

  const Json reset = side_file("config", "cluster-reset: true");
  CHECK(reset["listen-peer-urls"] == "https://127.0.0.1:2380");
  CHECK(reset["force-new-cluster"] == true);
}

TEST_CASE("etcd-arg values get RKE2's types", "[pods]") {
  const Json etcd = side_file("config", R"(etcd-arg: [--snapshot-count=010, a-interval=1h, b=1h, "c=[x,2]", d=, e=TRUE,
                                           f=yes, g=1.5, logger=a, logger=b, bare])");
  const Json expected{{"snapshot-count", 10},
                      {"a-interval", "1h0m0s"},
                      {"b", "1h"},
                      {"c", Strings{"x", "2"}},
                      {"d", Json::array()},
                      {"e", true},
                      {"f", "yes"},
                      {"g", "1.5"},
                      {"logger", "b"}};
  for (const auto& [key, value] : expected.items()) CHECK(etcd.at(key) == value);
  CHECK_FALSE(etcd.contains("bare"));
}

TEST_CASE("The cis profile restricts pods outside the release's exempt namespaces", "[pods]") {
  const auto admission = [](const std::string& yaml) {
    return side_file("rke2-pss.yaml", yaml)["plugins"][0]["configuration"];
  };
  CHECK(admission("")["defaults"]["enforce"] == "privileged");
  CHECK(admission("profile: cis")["defaults"]["enforce"] == "restricted");
  CHECK(admission("profile: cis")["exemptions"]["namespaces"] ==
        Strings{"kube-system", "compliance-operator-system", "tigera-operator"});
  CHECK(admission("profile: cis\npodstage-release: v1.33.4+rke2r1")["exemptions"]["namespaces"][1] ==
        "cis-operator-system");
  CHECK_FALSE(rendered_files(ScratchDir{}, "pod-security-admission-config-file: /mine").contains("rke2-pss.yaml"));
}

TEST_CASE("The egress and cloud files follow the settings", "[pods]") {
  const auto egress = [](const std::string& settings) {
    return side_file("egress-selector-config.yaml", settings)["egressSelections"][0]["connection"];
  };
  CHECK(egress("")["transport"]["tcp"]["url"] == "https://127.0.0.1:9345");
  CHECK(egress("bind-address: 10.0.0.1")["transport"]["tcp"]["url"] == "https://10.0.0.1:9345");
  CHECK(egress("egress-selector-mode: disabled")["proxyProtocol"] == "Direct");
  const Json cloud = side_file("cloud-config.yaml", "enable-servicelb: true\nsystem-default-registry: example.com");
  CHECK(cloud["lbEnabled"] == true);
  CHECK(cloud["lbImage"] == "example.com/rancher/klipper-lb:v0.4.17");
}

TEST_CASE("An operator's audit policy is never replaced", "[pods]") {
  CHECK(side_file("audit-policy.yaml", "profile: cis")["rules"][0]["level"] == "None");
  const ScratchDir dir;
  dir.write("/etc/rancher/rke2/audit-policy.yaml", "mine");
  CHECK(rendered_files(dir, "profile: cis").at("audit-policy.yaml").content == "mine");
}

TEST_CASE("A later run renders what the first did", "[pods]") {
  const ScratchDir dir;
  const std::string yaml = "profile: cis\nkube-scheduler-extra-mount: [/new:/1, /var/lib/rancher/rke2/server/etc:/2]";
  const auto first = rendered_files(dir, yaml);
  for (const auto& [name, file] : first) dir.write(file.path, file.content);
  dir.write("/new/made-by-the-pod", "");
  dir.write("/var/lib/rancher/rke2/server/db/etcd/member/wal/0.wal", "");
  CHECK(rendered_files(dir, yaml) == first);
}

TEST_CASE("The runtime's folder has RKE2's name", "[host]") {
  const NodeConfig config = configured(ScratchDir{}, "runtime-image: rancher/rke2-runtime:v1.29.12-rke2r1");
  CHECK(config.runtime_id() == "v1.29.12-rke2r1-ee2e42023a73");
  CHECK(configured(ScratchDir{}, "system-default-registry: example.com").runtime_id() ==
        configured(ScratchDir{}, "").runtime_id());
}

}  // namespace podstage::test
