#include "reconcile/health/links.h"

#include "base/json.h"

namespace podstage {

Strings helpers_of(const StoredState& stored) {
  Strings names;
  for (const std::string_view name : {supervisor_name, link_name}) {
    if (stored.newest() != nullptr && stored.newest()->spec.daemon(name) != nullptr) names.emplace_back(name);
  }
  return names;
}

Links ask_links(const Peers& peers, const Root& root, const Strings& helpers, const std::stop_token& stop) {
  Links links;
  for (const std::string& name : helpers) {
    if (auto status = ask_helper(peers.endpoints, root, name, stop)) {
      (name == link_name ? links.link : links.supervisor) = std::move(*status);
    }
  }
  const auto failure = decode_json(read_file(root / join_failure_path()).value_or(""), {},
                                   [](const Json& json) -> Result<Error> { return json.get<Error>(); });
  if (failure) links.join_failure = *failure;
  return links;
}

Condition tunnel_condition(const Links& links) {
  constexpr auto kind = Condition::Kind::cluster;
  if (!links.link) return Condition::unknown("tunnel", kind, "the link does not answer");
  Strings problems;
  for (const LinkedServer& server : links.link->servers) {
    if (server.tunnel) return {"tunnel", kind};
    if (!server.problem.empty()) problems.push_back(server.problem);
  }
  if (problems.empty()) return Condition::unknown("tunnel", kind, "the link is still connecting");
  return Condition::of(
      "tunnel", kind,
      fail("this node has no tunnel to any server, so `kubectl logs` and `exec` may fail: " + abridged(problems),
           "check that a server is up, and that this node can reach its port 9345"));
}

}  // namespace podstage
