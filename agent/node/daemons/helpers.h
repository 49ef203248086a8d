#pragma once

#include "base/net/http.h"
#include "config/host/node_config.h"
#include "node/daemons/daemon.h"

// The link and the supervisor, as a pass sees them: two more daemons, each with one file of settings and a socket
// that tells its state. Both are this program.
namespace podstage {

inline constexpr std::string_view link_name = "link";
inline constexpr std::string_view supervisor_name = "supervisor";
[[nodiscard]] inline bool is_helper(std::string_view name) { return name == link_name || name == supervisor_name; }

// Those that the node runs. A file has only the keys that feed its helper, so no other key restarts it.
[[nodiscard]] std::vector<Daemon> render_helpers(const NodeConfig& config, const MergedConfig& merged);
// What the helper makes of that file. It has no release.
[[nodiscard]] Result<NodeConfig> read_helper_settings(const Root& root, const fs::path& file);

[[nodiscard]] inline fs::path status_socket(std::string_view helper) {
  return fmt::format("/run/podstage-{}/status", helper);
}

struct LinkedServer {
  std::string host;
  bool advertised = false;  // Otherwise it is only the host in `server`.
  bool ready = false;       // Its API server.
  bool tunnel = false;
  std::size_t connections = 0;  // Through the relays.
  std::string problem;
};

// The link tells the first, and the supervisor the others.
struct HelperStatus {
  std::vector<LinkedServer> servers;
  std::size_t tunnels = 0;
  Strings nodes_without_tunnel;
};

void to_json(nlohmann::json& json, const LinkedServer& server);
void to_json(nlohmann::json& json, const HelperStatus& status);
[[nodiscard]] Result<HelperStatus> ask_helper(Http& http, const Root& root, std::string_view helper,
                                              const std::stop_token& stop);

}  // namespace podstage
