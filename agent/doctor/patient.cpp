#include "doctor/patient.h"

#include <algorithm>

#include "base/files.h"
#include "node/rke2.h"
#include "pods/pods.h"
#include "reconcile/release_choice.h"
#include "runtime/runtimes.h"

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

std::string Patient::unit() const {
  return fmt::format("{}-{}.service", under_rke2 ? "rke2" : "podstage", name_of(config().role));
}

Result<Patient> admit(Request request, const std::stop_token& stop) {
  Patient patient{.stop = stop};
  patient.now = patient.wanted = TRY(gather_inputs(request));
  const NodeConfig& wanted = patient.wanted.config;
  const bool owned = patient.wanted.ledger.owned;
  patient.running = running_version(request.root, wanted.layout(), patient.wanted.ledger);
  patient.has_started = owned || has_node_state(request.root, wanted.layout());
  patient.under_rke2 =
      find_rke2_units(request.root).value_or(Rke2Units{}).role().has_value() || (patient.has_started && !owned);
  patient.upgrading = std::ranges::any_of(request.flags, [](auto& flag) { return flag.first == "podstage-release"; });
  if (patient.running && patient.running != wanted.settings.release.value_or(wanted.release.version)) {
    request.flags.emplace_back("podstage-release", patient.running->text());
    patient.now = TRY(gather_inputs(request));
    if (patient.now.release_source != "unknown") patient.now.release_source = "running now";
    patient.upgrading = true;
  }
  if (patient.under_rke2 && patient.has_started && !wanted.is_server()) {
    infer_cluster_settings(request.root, patient.now.config);
    const Settings& inferred = patient.config().settings;
    patient.wanted.config.settings.system_default_registry = inferred.system_default_registry;
    patient.wanted.config.settings.components = inferred.components;
  }
  // Deferred, so it is taken on the thread of the first check that asks.
  patient.coming_inventory = std::async(std::launch::deferred, [root = request.root, config = patient.config(), stop] {
    return take_inventory(root, config, Search::quick, stop);
  });
  return patient;
}

}  // namespace podstage
