#include "doctor/context.h"

#include <algorithm>

#include "base/files.h"
#include "images/runtime/runtimes.h"
#include "node/pods/pods.h"
#include "node/preflight/rke2.h"
#include "reconcile/inputs/release_choice.h"

namespace podstage {
namespace {

// RKE2's workers get these two settings from their server at each start, and store only their effects.
void infer_cluster_settings(const Root& root, NodeConfig& config) {
  Settings& settings = config.settings;
  settings.components[static_cast<std::size_t>(Component::kube_proxy)].disabled =
      !path_exists(root / manifest_path(config.layout(), Component::kube_proxy));
  const std::string runtime = Runtimes(root, config.layout()).active_image().value_or("");
  const std::string registry = runtime.substr(0, runtime.rfind("/" + config.release.runtime.repository));
  if (settings.runtime_image || registry == runtime || runtime == config.release.runtime.qualified()) return;
  settings.system_default_registry = registry;
  settings.origins["system-default-registry"] = {"its server"};
}

}  // namespace

std::string DoctorContext::unit() const {
  return fmt::format("{}-{}.service", under_rke2 ? "rke2" : "podstage", name_of(config().role));
}

Result<DoctorContext> gather_context(InputSources request, const std::stop_token& stop) {
  DoctorContext context{.stop = stop};
  context.now = context.wanted = TRY(gather_inputs(request));
  const NodeConfig& wanted = context.wanted.config;
  const bool owned = context.wanted.stored.owned;
  context.running = running_version(request.root, wanted.layout(), context.wanted.stored);
  context.has_started = owned || has_node_state(request.root, wanted.layout());
  context.under_rke2 =
      find_rke2_units(request.root).value_or(Rke2Units{}).role().has_value() || (context.has_started && !owned);
  context.upgrading = std::ranges::any_of(request.flags, [](auto& flag) { return flag.first == "podstage-release"; });
  if (context.running && context.running != wanted.settings.release.value_or(wanted.release.version)) {
    request.flags.emplace_back("podstage-release", context.running->text());
    context.now = TRY(gather_inputs(request));
    if (context.now.release_source != "unknown") context.now.release_source = "running now";
    context.upgrading = true;
  }
  if (context.under_rke2 && context.has_started && !wanted.is_server()) {
    infer_cluster_settings(request.root, context.now.config);
    const Settings& inferred = context.config().settings;
    context.wanted.config.settings.system_default_registry = inferred.system_default_registry;
    context.wanted.config.settings.components = inferred.components;
  }
  context.subject = subject_of(context.under_rke2 ? StoredState{} : context.now.stored, context.config());
  // Deferred, so each is taken on the thread of the first check that asks.
  context.coming_health = std::async(std::launch::deferred, [root = request.root, subject = context.subject, stop] {
    return check_health(HostPeers(root).get(), root, subject, stop);
  });
  context.coming_inventory = std::async(std::launch::deferred, [root = request.root, config = context.config(), stop] {
    return take_inventory(root, config, Search::quick, stop);
  });
  return context;
}

}  // namespace podstage
