#include "join/known_servers.h"

#include "base/json.h"
#include "base/managed_file.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

constexpr std::string_view api_list_name = "etc/rke2-api-server-agent-load-balancer.json";
constexpr std::string_view supervisor_list_name = "etc/rke2-agent-load-balancer.json";

std::string default_url(const NodeConfig& worker, std::uint16_t port) {
  return "https://" + HostPort{worker.settings.server->host, port}.text();
}

}  // namespace

std::set<HostPort> servers_in(const Json& list) {
  constexpr std::size_t most = 64;
  std::set<HostPort> servers;
  for (const Json& text : list) {
    if (const auto server = parse_host_port(text_at(text, "")); server && servers.size() < most)
      servers.insert(*server);
  }
  return servers;
}

std::set<HostPort> read_known_servers(const Root& root, const NodeConfig& worker) {
  const Json file = read_document(read_file(root / (worker.layout().agent() / api_list_name), mib).value_or(""));
  return servers_in(text_at(file, "/ServerURL") == default_url(worker, api_port) ? value_at(file, "/ServerAddresses")
                                                                                 : Json());
}

Result<> write_known_servers(const Root& root, const NodeConfig& worker, const std::set<HostPort>& servers) {
  Json apis{{"ServerURL", default_url(worker, api_port)}};
  Json supervisors{{"ServerURL", default_url(worker, worker.settings.server->port)}};
  for (const HostPort& server : servers) {
    apis["ServerAddresses"].push_back(server.text());
    supervisors["ServerAddresses"].push_back(HostPort{server.host, supervisor_port}.text());
  }
  TRY(ensure_file(root, {worker.layout().agent() / api_list_name, pretty_json(apis), 0644}));
  TRY(ensure_file(root, {worker.layout().agent() / supervisor_list_name, pretty_json(supervisors), 0644}));
  return {};
}

}  // namespace podstage
