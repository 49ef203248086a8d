#include "support/fake_node.h"

#include "base/crypto.h"
#include "join/cluster_config.h"
#include "node/pki/worker.h"

namespace podstage::test {
namespace {

// Drawing keys takes longer than the rest of a test.
struct FirstServer : TestNode {
  NodeConfig config = configure();
  FirstServer() {
    must(write_credentials(root(), config.layout(), must(plan_credentials(root(), config, WallClock::now()))));
    must(Store(root(), config.layout()).write(State{}));  // Or the folder would pass for RKE2's.
  }
};

const FirstServer& first_server() {
  static const FirstServer server;
  return server;
}

}  // namespace

FakeNode::FakeNode(Role role) : sources{.root = root(), .role = role, .service = ServiceRecord{.role = role}} {
  if (role == Role::server) {
    fs::copy(first_server().path(), path(), fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  } else {
    write("/etc/rancher/rke2/config.yaml", "node-name: node-1\nnode-ip: 10.0.0.1\nserver: https://10.0.0.2:9345\n");
  }
}

void FakeNode::install_credentials() const {
  const NodeConfig worker = must(gather_inputs(sources)).config;
  NodeConfig server = first_server().config;
  server.host.node_name = "server-1";
  const WallClock::time_point now = WallClock::now();
  const auto issued = must(issue_worker_credentials(first_server().root(), server, {"node-1", {"10.0.0.1"}}, now));
  must(write_credentials(root(), worker.layout(), must(plan_installation(root(), worker, issued, now))));
}

void FakeNode::start_supervisor() {
  host.supervisor.change([&](auto& replies) {
    replies["config"] = encode_cluster_config(first_server().config);
    replies["client-ca.crt"] = read(data("agent/client-ca.crt"));
    replies["cacerts"] = replies["server-ca.crt"] = read(data("agent/server-ca.crt"));
  });
}

PassOutcome FakeNode::run(const Pass& pass, const PassContext& context, const PassListener& listener) const {
  Reconciler reconciler(sources, peers, listener);
  return pass(reconciler, context);
}

FakeNode::Picture FakeNode::picture() {
  Picture picture = host.running();
  for (const char* folder : {"agent", "server/db"}) {
    for (const auto& [name, change] : snapshot(data(folder))) {
      if (!name.ends_with("members.json")) picture[name] = sha256_hex(read(name));  // No pass writes that one.
    }
  }
  return picture;
}

Strings differences(const FakeNode::Picture& one, const FakeNode::Picture& other) {
  std::vector<std::pair<std::string, std::string>> entries;
  std::ranges::set_symmetric_difference(one, other, std::back_inserter(entries));
  Strings names;
  for (const auto& [name, value] : entries) add_once(names, fs::path(name).filename().string());
  return names;
}

std::string must(const PassOutcome& outcome) { return must(outcome.result()); }

std::string error_of(PassOutcome::Kind kind, const PassOutcome& outcome) {
  const std::string message = error_of(outcome.result());
  INFO(message);
  CHECK(outcome.kind == kind);
  return message;
}

}  // namespace podstage::test
