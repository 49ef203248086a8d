#include <unistd.h>

#include "base/text.h"
#include "config/host/addresses.h"
#include "config/host/review.h"

namespace podstage {
namespace {

// RKE2 passes these two on, although Kubernetes 1.26 removed them.
void review_log_keys(const NodeConfig& config, Diagnostics& diagnostics) {
  const Settings& settings = config.settings;
  for (const auto& [key, is_on] :
       {std::pair{"log", !settings.log_file.empty()}, {"alsologtostderr", settings.also_log_to_stderr}}) {
    if (!is_on || !config.runs(Component::kube_proxy)) continue;
    warn(diagnostics, settings.origin(key),
         fmt::format("{}: this becomes a flag with which kube-proxy will not start", key),
         "remove it; podstage logs to the journal");
  }
}

void review_name(const NodeConfig& config, Diagnostics& diagnostics) {
  const Settings& settings = config.settings;
  for (const Arguments* arguments : {&settings.kubelet_arguments, &settings.of(Component::kube_proxy).arguments}) {
    const Argument* name = find_argument(*arguments, "hostname-override");
    if (name == nullptr || to_lower(trim(name->value)) == config.host.node_name) continue;
    warn(diagnostics, name->origin,
         fmt::format("{}: hostname-override {:?} differs from node-name {:?}, so the node cannot register under it",
                     name->key, name->value, config.host.node_name),
         settings.node_name_from_metadata ? "remove this argument: the service takes the name from cloud metadata"
                                          : "set node-name to the name that you want, and remove this argument");
  }
  if (!is_valid_node_name(config.host.node_name)) {
    warn(diagnostics, settings.origin("node-name"),
         fmt::format("node-name: Kubernetes will refuse the name {:?}", config.host.node_name),
         "set node-name to up to 253 letters, digits, dashes and dots");
  }
}

void review_token_files(const Root& root, const Settings& settings, Diagnostics& diagnostics) {
  for (const auto& [key, token] :
       {std::pair{"token-file", &settings.token}, {"agent-token-file", &settings.agent_token}}) {
    // A check without root rights cannot tell.
    if (::access((root / token->file).c_str(), R_OK) != 0 && errno == EACCES) continue;
    if (const auto text = read_token(root, *token); !text) {
      warn(diagnostics, settings.origin(key), fmt::format("{}: {}", key, text.error().problem),
           "see that the file is there when the node starts");
    }
  }
}

}  // namespace

Diagnostics review(const Root& root, const NodeConfig& config) {
  Diagnostics diagnostics;
  review_arguments(config, diagnostics);
  review_log_keys(config, diagnostics);
  review_name(config, diagnostics);
  review_token_files(root, config.settings, diagnostics);
  review_network(root, config, diagnostics);
  return diagnostics;
}

Result<> check_default_route(const NodeConfig& config) {
  const Settings& settings = config.settings;
  const Arguments& arguments = settings.of(Component::kube_apiserver).arguments;
  const bool is_told = !settings.node_ips.empty() || !settings.node_external_ips.empty() ||
                       settings.advertise_address || settings.bind_address.value_or(IpAddress{}).is_global_unicast() ||
                       find_argument(arguments, "advertise-address") != nullptr ||
                       find_argument(arguments, "bind-address") != nullptr;
  if (is_told || !config.runs(Component::kube_apiserver) || has_default_route()) return {};
  return fail("this host has no default route, so the API server cannot choose its address and would exit",
              fmt::format("set node-ip to this node's address, such as `node-ip: {}`; or add a default route",
                          config.host.addresses.front().text()));
}

}  // namespace podstage
