#include <set>

#include "base/json.h"
#include "node/pki/worker.h"
#include "node/pki/x509.h"
#include "support/test_node.h"

namespace podstage::test {
namespace {

using std::chrono::days;
const WallClock::time_point today = std::chrono::floor<std::chrono::seconds>(WallClock::now());

CredentialPlan settle(const TestNode& node, const NodeConfig& config, WallClock::time_point now = today) {
  CredentialPlan plan = must(plan_credentials(node.root(), config, now));
  must(write_credentials(node.root(), config.layout(), plan));
  return plan;
}

std::set<std::string> file_names(const CredentialPlan& plan) {
  std::set<std::string> names;
  for (const ManagedFile& file : plan.files) names.insert(file.path.filename());
  return names;
}

WorkerCredentials issue_for(const std::string& name) {
  const TestNode server;
  const NodeConfig config = server.configure("node-name: server-1\ncluster-domain: example.test");
  settle(server, config);
  return must(issue_worker_credentials(server.root(), config, {name, {"10.0.0.1"}}, today));
}

}  // namespace

TEST_CASE("A second plan of credentials is empty", "[pki]") {
  const TestNode node;
  const NodeConfig config = node.configure("agent-token: other\nwrite-kubeconfig: /root/admin.yaml");
  CHECK(settle(node, config).issued.size() == 22);
  const CredentialPlan again = settle(node, config);
  CHECK(file_names(again).empty());
  CHECK(again.links.empty());
  CHECK(again.warnings.empty());
}

TEST_CASE("Wherever writing stops, the next plan keeps what was written and finishes", "[pki]") {
  const TestNode first;
  const NodeConfig config = first.configure();
  const CredentialPlan whole = must(plan_credentials(first.root(), config, today));
  const auto service_key = std::ranges::find(whole.files, TestNode::data("server/tls/service.key"), &ManagedFile::path);
  for (std::size_t count = 0; count <= whole.files.size(); ++count) {
    CAPTURE(count);
    const TestNode node;
    // An RSA key for every round would take long.
    if (count > 0) node.write(service_key->path, service_key->content);
    for (std::size_t index = 0; index < count; ++index) node.write(whole.files[index].path, whole.files[index].content);
    const CredentialPlan rest = must(plan_credentials(node.root(), config, today));
    for (const ManagedFile& file : rest.files) {
      // Only a leaf whose key was not reached may be replaced, and the mode of rke2.yaml mended.
      if (node.has(file.path) && node.read(file.path) != file.content) {
        REQUIRE(file.path == whole.files[count - 1].path);
        REQUIRE_FALSE(node.has(fs::path(file.path).replace_extension(".key")));
      }
      node.write(file.path, file.content);
    }
    REQUIRE(must(plan_credentials(node.root(), config, today)).issued.empty());
  }
}

TEST_CASE("Leaves are renewed for their old keys, 120 to 150 days before they end", "[pki]") {
  const TestNode node;
  const NodeConfig config = node.configure();
  const WallClock::time_point due = settle(node, config).next_renewal.value();
  CHECK(due > today + days{365 - 150});
  CHECK(due <= today + days{365 - 120});
  CHECK(settle(node, config, due - std::chrono::seconds{1}).empty());

  const CredentialPlan renewal = settle(node, config, due);
  CHECK(renewal.issued.size() == 17);
  for (const std::string& name : file_names(renewal)) {
    CAPTURE(name);
    CHECK((name == "rke2.yaml" || (name.ends_with(".crt") && !name.ends_with("-ca.crt"))));
  }
  CHECK(renewal.next_renewal > due + days{200});
}

TEST_CASE("Servers that were built together renew hours apart", "[pki]") {
  const TestNode node;
  std::set<std::chrono::hours> dates;
  for (const char* name : {"a", "b", "c"}) {
    const auto due = settle(node, node.configure(fmt::format("node-name: server-{}", name))).next_renewal.value();
    dates.insert(std::chrono::floor<std::chrono::hours>(due - today));
  }
  CHECK(dates.size() == 3);
}

TEST_CASE("A new name reissues only the certificates that list it, and a dropped one none", "[pki]") {
  const TestNode node;
  settle(node, node.configure());
  const CredentialPlan plan = settle(node, node.configure("tls-san: ['*.example.com', '2001:db8::1']"));
  CHECK(file_names(plan) ==
        std::set<std::string>{"peer-server-client.crt", "server-client.crt", "serving-kube-apiserver.crt"});
  CHECK(settle(node, node.configure("tls-san: ['*.EXAMPLE.com', '2001:db8:0::1']")).empty());
  CHECK(settle(node, node.configure()).empty());
}

TEST_CASE("Odd and long names settle after one plan", "[pki]") {
  const TestNode node;
  const std::string label(60, 'n');
  const NodeConfig config = node.configure(
      fmt::format("node-name: {0}.{0}.{0}\ntls-san: [.dot.example, a_b, 'x:1', 'end.', '*', 'a, b']", label));
  settle(node, config);
  CHECK(settle(node, config).issued == Strings{});
}

TEST_CASE("A key that does not match its certificate is an error", "[pki]") {
  const TestNode node;
  const NodeConfig config = node.configure();
  settle(node, config);
  const std::string stem = GENERATE("server/tls/client-ca", "server/tls/etcd/server-client", "agent/client-kubelet");
  node.write(TestNode::data(stem + ".key"), must(PrivateKey::generate_p256()));
  CHECK_THAT(error_of(plan_credentials(node.root(), config, today)),
             Contains(stem + ".key") && Contains("does not match") && Contains(stem + ".crt"));
}

TEST_CASE("What a cluster's data depends on is never made anew", "[pki]") {
  const TestNode node;
  const NodeConfig config = node.configure();
  settle(node, config);
  node.write(TestNode::data("server/db/etcd/member/snap/db"), "data");
  for (const std::string name :
       {"tls/server-ca.crt", "tls/etcd/peer-ca.key", "tls/service.key", "cred/encryption-config.json"}) {
    const std::string content = node.read(TestNode::data("server/" + name));
    node.remove(TestNode::data("server/" + name));
    CHECK_THAT(error_of(plan_credentials(node.root(), config, today)), Contains(name) && Contains("backup"));
    node.write(TestNode::data("server/" + name), content);
  }
  CHECK(settle(node, node.configure("token: changed\nsecrets-encryption-provider: secretbox")).empty());
}

TEST_CASE("Any password survives the passwd file", "[pki]") {
  const TestNode node;
  settle(node, node.configure("token: 'a,\"b\":c'\nagent-token: 'K10::node:plain'"));
  CHECK(node.read(TestNode::data("server/cred/passwd")) ==
        "plain,node,node,rke2:agent\n\"a,\"\"b\"\":c\",server,server,rke2:server\n");
  CHECK(node.read(TestNode::data("server/token")).ends_with("::server:a,\"b\":c\n"));
  CHECK(node.read(TestNode::data("server/agent-token")).ends_with("::node:plain\n"));
}

TEST_CASE("A CA near its end gets a warning and stays", "[pki]") {
  const TestNode node;
  const NodeConfig config = node.configure();
  settle(node, config);
  const CredentialPlan plan = settle(node, config, today + days{3600});
  CHECK(plan.warnings.size() == 5);
  CHECK_FALSE(file_names(plan).contains("server-ca.crt"));
  CHECK(must(list_certificates(node.root(), config.layout())).front().is_authority);
}

TEST_CASE("A worker says what it waits for, and warns from 120 days before its end", "[pki]") {
  const TestNode node;
  const NodeConfig config = node.configure("server: https://lb.example.com:9345", Role::agent);
  CHECK_THAT(describe(settle(node, config).waiting.value()), Contains("credentials issue node-1 --node-ip 10.0.0.1"));

  node.write(installed_credentials_path(config.layout()), encode(issue_for("node-1")));
  const CredentialPlan plan = settle(node, config);
  CHECK_FALSE(plan.waiting);
  CHECK(plan.warnings.empty());
  CHECK(plan.next_renewal == today + days{245});
  CHECK_THAT(node.read(TestNode::data("agent/kubelet.kubeconfig")), Contains("https://lb.example.com:6443"));
  CHECK(std::ranges::count(must(read_cluster_settings(node.root(), config.layout())),
                           std::pair<std::string, std::string>{"cluster-domain", "example.test"}) == 1);

  CHECK(settle(node, config, today + days{244}).warnings.empty());
  CHECK_THAT(settle(node, config, today + days{245}).warnings.at(0).problem, Contains("expires in 120 days"));
  CHECK_THAT(settle(node, config, today + days{365}).waiting.value().problem, Contains("expired"));

  const CredentialPlan moved = settle(node, node.configure("server: https://[fd00::1]:9345", Role::agent));
  CHECK(file_names(moved) ==
        std::set<std::string>{"kubelet.kubeconfig", "kubeproxy.kubeconfig", "rke2controller.kubeconfig"});
  CHECK_THAT(moved.files.at(0).content, Contains("https://[fd00::1]:6443"));
}

TEST_CASE("Damaged worker credentials are refused without being quoted", "[pki]") {
  const WorkerCredentials good = issue_for("node-1");
  const auto refusal = [&](const auto& damage) {
    Json json = Json::parse(encode(good));
    damage(json);
    const std::string message = error_of(decode_worker_credentials(json.dump(), "worker.json"));
    CHECK_THAT(message, Contains("worker.json") && !Contains("BEGIN"));
    return message;
  };
  CHECK_THAT(refusal([](Json& json) { json["files"]["client-kubelet.key"] = json["files"]["serving-kubelet.key"]; }),
             Contains("does not match"));
  CHECK_THAT(refusal([](Json& json) { json["node"] = "other"; }), Contains("for this node"));
  CHECK_THAT(refusal([](Json& json) { json["files"].erase("server-ca.crt"); }), Contains("server-ca.crt"));
  CHECK_THAT(refusal([](Json& json) { json["format"] = 2; }), Contains("newer"));
  CHECK_THAT(refusal([](Json& json) { json = Json::array(); }), Contains("not a worker's"));

  Json extra = Json::parse(encode(good));
  extra["files"]["../../evil"] = "x";
  CHECK(must(decode_worker_credentials(extra.dump(), "worker.json")).files == good.files);
}

}  // namespace podstage::test
