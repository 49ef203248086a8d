#include <unistd.h>

#include "base/text.h"
#include "config/host/node_config.h"
#include "config/release/flags.h"

namespace podstage {
namespace {

void warn(Diagnostics& diagnostics, std::optional<Origin> origin, std::string problem, std::string remedy) {
  diagnostics.push_back({Severity::warning, {std::move(origin), std::move(problem), std::move(remedy)}});
}

// RKE2 takes klog's old flags out of kubelet-arg, and two of the API server's out of its list.
bool is_consumed(std::string_view program, std::string_view flag) {
  if (program == "kubelet") return is_old_logging_flag(flag);
  return program == "kube-apiserver" && (flag == "advertise-port" || flag == "basic-auth-file");
}

void review_flags(const Version& version, std::string_view program, const Arguments& arguments,
                  Diagnostics& diagnostics) {
  if (arguments.empty()) return;
  const auto flags = known_flags(version, program);
  if (flags.empty()) return;
  const auto earlier_flags = known_flags({.minor = version.minor - 1}, program);
  for (const Argument& argument : arguments) {
    std::string name = argument.name;
    std::ranges::replace(name, '_', '-');  // As the programs do.
    if (std::ranges::binary_search(flags, name) || is_consumed(program, name)) continue;
    constexpr std::size_t most_suggestions = 100;  // Each costs a search.
    const auto nearest = diagnostics.size() < most_suggestions ? nearest_word(name, flags) : std::nullopt;
    std::string remedy = nearest ? fmt::format("did you mean {}? If not, remove it", *nearest) : "remove it";
    if (std::ranges::binary_search(earlier_flags, name)) {
      remedy = fmt::format("remove it: Kubernetes 1.{} was the last to have it", version.minor - 1);
    }
    warn(diagnostics, argument.origin,
         fmt::format("{}: {} 1.{} has no flag {:?}, and will not start", argument.key, program, version.minor,
                     argument.name),
         std::move(remedy));
  }
}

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
  for (const Component component : config.components()) {
    review_flags(config.release.version, name_of(component), config.settings.of(component).arguments, diagnostics);
  }
  review_flags(config.release.version, "kubelet", config.settings.kubelet_arguments, diagnostics);
  review_log_keys(config, diagnostics);
  review_name(config, diagnostics);
  review_token_files(root, config.settings, diagnostics);
  return diagnostics;
}

}  // namespace podstage
