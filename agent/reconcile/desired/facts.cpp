#include "reconcile/desired/facts.h"
#include "node/daemons/helpers.h"

namespace podstage {
namespace {

Result<NodeFacts> with_credentials_and_pods(const Root& root, NodeFacts facts, WallClock::time_point now) {
  facts.credentials = TRY(plan_credentials(root, facts.config, now));
  facts.pods = TRY(gather_pod_facts(root, facts.config, facts.credentials.files));
  if (auto parked = TRY(read_if_present(root / parked_manifest_path(facts.config.layout())))) {
    facts.pods.manifests.emplace(Component::kube_apiserver, std::move(*parked));
  }
  return facts;
}

}  // namespace

Result<NodeFacts> gather_facts(const Inputs& inputs, WallClock::time_point now) {
  NodeFacts facts{.config = inputs.config};
  facts.registries = TRY(read_registries(inputs.root, facts.config.settings.private_registry));
  facts.daemons = TRY(gather_daemon_facts(inputs.root, facts.config));
  return with_credentials_and_pods(inputs.root, std::move(facts), now);
}

Result<NodeFacts> gather_facts(const InputSources& sources, const NodeSpec& spec, WallClock::time_point now) {
  NodeFacts facts{.config = config_with_secrets(sources, spec)};
  // containerd's part of that file is in the spec. A broken one must not keep the last good generation down.
  facts.registries = check_registries(sources.root, facts.config.settings.private_registry).registries;
  facts = TRY(with_credentials_and_pods(sources.root, std::move(facts), now));
  facts.pods.has_supervisor = spec.daemon(supervisor_name) != nullptr;
  if (spec.mounted_files) TRY(use_recorded_files(sources.root, facts.config, *spec.mounted_files, facts.pods));
  return facts;
}

}  // namespace podstage
