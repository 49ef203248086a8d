#include "base/json.h"
#include "cli/load.h"
#include "members/quorum.h"
#include "node/etcd/data.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

std::string role_of(const MemberState& state) {
  return state.member.is_learner                                   ? "learner"
         : state.status && state.status->leader == state.member.id ? "leader"
                                                                   : "follower";
}

// Empty if it is healthy.
std::string trouble_of(const MemberState& state) {
  if (!state.status) return state.member.name.empty() ? "has not started yet" : "does not answer";
  return state.status->leader == 0 ? "has no leader" : join(state.status->faults, "; ");
}

// By the members' names. Empty while the API is down.
std::optional<std::map<std::string, std::string>> nodes_of_members(const Invocation& invocation,
                                                                   const NodeConfig& config) {
  OneShotHttp http;
  const auto list = supervisor_api_client(http, invocation.root, config)
                        .get("/api/v1/nodes?labelSelector=node-role.kubernetes.io/etcd", invocation.stop);
  if (!list) return std::nullopt;
  std::map<std::string, std::string> nodes;
  for (const Json& node : value_at(*list, "/items"))
    nodes[text_at(node, "/metadata/annotations/etcd.rke2.cattle.io~1node-name")] = text_at(node, "/metadata/name");
  nodes.erase("");
  return nodes;
}

Result<ExitStatus> show_members(const Invocation& invocation) {
  const NodeConfig config = TRY(load_etcd_server(invocation));
  const Roster roster = read_roster(invocation.root, config.layout()).value_or(Roster{});
  const auto states = TRY(survey_members(etcd_access(grpc_etcd(), invocation.root, config), roster, invocation.stop));
  auto nodes = nodes_of_members(invocation, config);
  Json list = Json::array();
  std::vector<Strings> table{{"MEMBER", "ID", "NODE", "ADDRESS", "ROLE", "VERSION", "SIZE", "IN USE", "HEALTH"}};
  for (const MemberState& state : states) {
    const auto& [member, status] = state;
    const std::string id = fmt::format("{:x}", member.id);
    const std::string node = nodes ? (*nodes)[member.name] : member.node_name();
    const std::string trouble = trouble_of(state);
    Json& entry = list.emplace_back(Json{{"name", member.name},
                                         {"id", id},
                                         {"node", node.empty() ? Json() : Json(node)},
                                         {"peer_urls", member.peer_urls},
                                         {"role", role_of(state)},
                                         {"healthy", trouble.empty()}});
    if (!trouble.empty()) entry["detail"] = trouble;
    if (status)
      entry.update({{"version", status->version}, {"size", status->size}, {"size_in_use", status->size_in_use}});
    table.push_back({member.name, id, node.empty() ? "none" : node, host_of(member),
                     status || member.is_learner ? role_of(state) : "voter", status ? status->version : "",
                     status ? format_bytes(status->size) : "", status ? format_bytes(status->size_in_use) : "",
                     trouble.empty() ? "healthy" : trouble});
  }
  fmt::print("{}", invocation.has(json_option) ? pretty_json(list) : format_table(table));
  return ExitStatus::fine;
}

Result<ExitStatus> start_anew(const Invocation& invocation) {
  const NodeConfig config = TRY(load_etcd_server(invocation));
  TRY(forget_etcd_data(invocation.root, config.layout()));
  fmt::print("The next start {}. Start it with `systemctl restart podstage-server`.\n",
             config.joins_etcd() ? "joins the cluster that `server` names" : "makes a new, empty cluster");
  return ExitStatus::fine;
}

}  // namespace

Commands etcd_commands() {
  return {{.name = "etcd members",
           .summary = "List etcd's members, with their Nodes, roles and health",
           .example = "--json",
           .options = {json_option},
           .run = show_members},
          {.name = "etcd start-anew",
           .summary = "Allow a server that has lost its etcd data to start without it",
           .example = "&& systemctl restart podstage-server",
           .run = start_anew}};
}

}  // namespace podstage
