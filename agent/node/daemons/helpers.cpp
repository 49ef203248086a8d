#include "node/daemons/helpers.h"

#include "base/json.h"
#include "config/settings/keys.h"
#include "node/pki/token.h"

namespace podstage {
namespace {

using SettingTexts = std::map<std::string, Strings>;

Daemon render_helper(std::string_view name, std::string_view unit, const NodeConfig& config, const MergedConfig& merged,
                     SettingTexts settings) {
  for (const auto& [key, setting] : merged.settings) {
    if (!key_feeds(key, name) || settings.contains(key)) continue;
    for (const Value& value : setting.values) settings[key].push_back(value.text);
  }
  Json file{{"role", name_of(config.role)},
            {"node", config.host.node_name},
            {"host", config.host.base_name},
            {"addresses", split(comma_joined(config.host.addresses), ',')},
            {"settings", settings}};
  if (name == link_name) file["kubelet-port"] = config.kubelet_limits.port;
  const fs::path path = config.layout().state() / fmt::format("{}.json", name);
  return {.name = std::string(name),
          .unit = std::string(unit),
          .layout = config.layout(),
          .argv = {"podstage", std::string(name), path},
          .files = {{path, pretty_json(file)}}};
}

Daemon render_supervisor(const NodeConfig& config, const MergedConfig& merged) {
  SettingTexts resolved;  // Some of these depend on the release, which by itself must not restart the supervisor.
  for (const auto& [key, value] : config.cluster_settings()) resolved[key].push_back(value);
  if (!config.runs(Component::etcd)) resolved["disable-etcd"] = {"true"};  // The endpoint itself may be a secret.
  Daemon daemon = render_helper(supervisor_name, supervisor_unit, config, merged, std::move(resolved));
  for (const char* name : {"client-ca.crt", "client-ca.key", "server-ca.crt", "server-ca.key"}) {
    daemon.credentials.push_back(config.layout().tls() / name);
  }
  if (config.runs(Component::etcd)) {
    for (const char* name : {"server-ca.crt", "server-ca.key"})
      daemon.credentials.push_back(config.layout().tls() / "etcd" / name);
  }
  daemon.credentials.insert(daemon.credentials.end(), {config.layout().cred() / "passwd", node_password_path});
  return daemon;
}

}  // namespace

std::vector<Daemon> render_helpers(const NodeConfig& config, const MergedConfig& merged) {
  std::vector<Daemon> helpers;
  if (config.is_server()) helpers.push_back(render_supervisor(config, merged));
  // The link reads its certificates for each connection, so a renewal does not restart it.
  if (config.is_server() || config.has_relays())
    helpers.push_back(render_helper(link_name, link_unit, config, merged, {}));
  return helpers;
}

Result<NodeConfig> read_helper_settings(const Root& root, const fs::path& file) {
  return decode_json(TRY(read_file(root / file, mib)), file, [&](const Json& json) -> Result<NodeConfig> {
    MergedConfig merged{.role = json.at("role") == name_of(Role::server) ? Role::server : Role::agent};
    for (const auto& [key, texts] : json.at("settings").get<SettingTexts>()) {
      for (const std::string& text : texts) merged.settings[key].values.push_back({text, {file}});
    }
    NodeConfig config{.role = merged.role, .settings = interpret(merged).settings};
    json.at("node").get_to(config.host.node_name);
    json.at("host").get_to(config.host.base_name);
    for (const std::string& text : json.at("addresses").get<Strings>()) {
      if (const auto address = parse_address(text)) config.host.addresses.push_back(*address);
    }
    if (config.host.addresses.empty())
      return fail_at({file}, "the file has no address of this node", "reload podstage");
    config.kubelet_limits.port = json.value("kubelet-port", config.kubelet_limits.port);
    return config;
  });
}

void to_json(Json& json, const LinkedServer& server) {
  json = {{"host", server.host},     {"advertised", server.advertised},   {"ready", server.ready},
          {"tunnel", server.tunnel}, {"connections", server.connections}, {"problem", server.problem}};
}

void to_json(Json& json, const HelperStatus& status) {
  json = {
      {"servers", status.servers}, {"tunnels", status.tunnels}, {"nodes_without_tunnel", status.nodes_without_tunnel}};
}

Result<HelperStatus> ask_helper(Http& http, const Root& root, std::string_view helper, const std::stop_token& stop) {
  const std::string name(helper);
  const HttpResponse response = TRY(http.send({.url = "http://" + name, .socket = root / status_socket(helper)}, stop));
  return decode_json(response.body, name, [](const Json& json) -> Result<HelperStatus> {
    HelperStatus status;
    for (const Json& one : json.at("servers")) {
      status.servers.push_back({one.at("host"), one.at("advertised"), one.at("ready"), one.at("tunnel"),
                                one.at("connections"), one.at("problem")});
    }
    json.at("tunnels").get_to(status.tunnels);
    json.at("nodes_without_tunnel").get_to(status.nodes_without_tunnel);
    return status;
  });
}

}  // namespace podstage
