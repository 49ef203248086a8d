#include "node/preflight/preflight.h"

#include "base/text.h"
#include "node/preflight/rke2.h"
#include "support/test_node.h"

namespace podstage::test {
namespace {

std::string refusals_of(const TestNode& node, std::string_view yaml, bool owned = false, Role role = Role::server) {
  Strings texts;
  for (const Error& error : must(preflight(node.root(), node.configure(yaml, role), {owned}))) {
    texts.push_back(describe(error));
  }
  return join(texts, "\n");
}

}  // namespace

TEST_CASE("A set-up that needs RKE2's supervisor is refused at its line", "[preflight]") {
  const TestNode node;
  const char* yaml = GENERATE("datastore-endpoint: mysql://db/x", "disable-etcd: true", "disable-apiserver: true",
                              "disable-etcd: true\nserver: https://a:9345\ntoken: x");
  CHECK_THAT(refusals_of(node, yaml), Contains("test.yaml:1") && Contains("supervisor"));
}

TEST_CASE("A fresh node, an external etcd and a member that has joined are fine", "[preflight]") {
  const TestNode node;
  for (const char* staged : {"data/x/bin/kubelet", "agent/images/etcd-image.txt", "agent/containerd/x", "podstage/x",
                             "server/tls/client-ca.crt"}) {
    node.write(TestNode::data(staged), "x");
  }
  CHECK(refusals_of(node, "").empty());
  CHECK(refusals_of(node, "datastore-endpoint: https://etcd:2379").empty());
  node.write(TestNode::data("server/db/etcd/member/wal/0.wal"), "x");
  CHECK(refusals_of(node, "server: https://a:9345\ntoken: x", true).empty());
}

TEST_CASE("RKE2's folder needs podstage-take-over", "[preflight]") {
  const TestNode node;
  node.write(TestNode::data("agent/pod-manifests/kube-proxy.yaml"), "x");
  CHECK_THAT(refusals_of(node, ""), Contains("podstage-take-over: true"));
  CHECK(refusals_of(node, "podstage-take-over: true").empty());
  CHECK(refusals_of(node, "", true).empty());
}

TEST_CASE("An enabled RKE2 unit is refused, and tells the role", "[preflight]") {
  const TestNode node;
  node.write("/usr/local/lib/systemd/system/rke2-agent.service", "");
  CHECK(refusals_of(node, "").empty());
  fs::create_directories(node / "/etc/systemd/system/multi-user.target.wants");
  for (const std::string unit : {"rke2-agent.service", "rancher-system-agent.service"}) {
    fs::create_symlink("/usr/local/lib/systemd/system/" + unit,
                       node / "/etc/systemd/system/multi-user.target.wants" / unit);
    CHECK_THAT(refusals_of(node, "podstage-take-over: true"), Contains("systemctl disable --now " + unit));
  }
  CHECK(must(find_rke2_units(node.root())).role() == "agent");
}

TEST_CASE("The installed rke2 binary names its release", "[preflight]") {
  const TestNode node;
  CHECK_FALSE(must(installed_rke2_release(node.root())));
  node.write(
      "/opt/rke2/bin/rke2",
      "#!/bin/sh\n/bin/grep -q = /proc/$$/environ && echo 'rke2 version v1.33.4+rke2r1 (abc)'; echo go version go1.24");
  fs::permissions(node / "/opt/rke2/bin/rke2", fs::perms::owner_all);
  CHECK(must(installed_rke2_release(node.root())) == "v1.33.4+rke2r1");
}

TEST_CASE("A server can be renamed only until etcd has data", "[preflight]") {
  const TestNode node;
  node.write(TestNode::data("server/db/etcd/name"), "node-1-0123abcd");
  CHECK(refusals_of(node, "node-name: other", true).empty());
  node.write(TestNode::data("server/db/etcd/member/wal/0.wal"), "x");
  CHECK(refusals_of(node, "", true).empty());
  CHECK_THAT(refusals_of(node, "node-name: other", true), Contains("test.yaml:1") && Contains("node-name: node-1"));
}

TEST_CASE("A profile needs the etcd user of the node's own root", "[preflight]") {
  const TestNode node;
  CHECK_THAT(refusals_of(node, "profile: cis"), Contains("useradd"));
  node.write("/etc/passwd", "etcd:x:990:991::/:/sbin/nologin\n");
  node.write("/etc/group", "etcd:x:991:\n");
  CHECK(refusals_of(node, "profile: cis").empty());
}

}  // namespace podstage::test
