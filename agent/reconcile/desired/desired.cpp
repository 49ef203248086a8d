#include "reconcile/desired/desired.h"

#include "base/clock.h"
#include "node/daemons/daemons.h"

namespace podstage {
namespace {

Result<DesiredNode> with_credentials_and_pods(const Root& root, DesiredNode node) {
  node.credentials = TRY(plan_credentials(root, node.config, WallClock::now()));
  node.pods = render_pods(node.config, TRY(gather_pod_facts(root, node.config, node.credentials.files)));
  return node;
}

}  // namespace

Result<> render_daemons(const Inputs& inputs, DesiredNode& node) {
  Daemons daemons = TRY(desired_daemons(inputs.root, node.config, node.registries, inputs.service_environment));
  node.spec.daemons.clear();
  if (daemons.containerd) node.spec.daemons.push_back(std::move(*daemons.containerd));
  node.spec.daemons.push_back(std::move(daemons.kubelet));
  node.warnings = std::move(daemons.warnings);
  return {};
}

Result<DesiredNode> desire(const Inputs& inputs) {
  const NodeConfig& config = inputs.config;
  DesiredNode node{.spec = {.merged = without_secrets(inputs.merged),
                            .release = config.release,
                            .release_source = inputs.release_source,
                            .host = config.host,
                            .proxies = config.proxies},
                   .config = config};
  node.registries = TRY(read_registries(inputs.root, config.settings.private_registry));
  TRY(render_daemons(inputs, node));
  return with_credentials_and_pods(inputs.root, std::move(node));
}

Result<DesiredNode> desire(const Root& root, const NodeSpec& spec) {
  DesiredNode node{.spec = spec, .config = spec.config()};
  // containerd's part of that file is in the spec. A broken one must not keep the last good generation down.
  node.registries = check_registries(root, node.config.settings.private_registry).registries;
  return with_credentials_and_pods(root, std::move(node));
}

}  // namespace podstage
