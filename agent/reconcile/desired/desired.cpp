#include "reconcile/desired/desired.h"
#include "node/daemons/helpers.h"

namespace podstage {

Result<DesiredNode> desire(const Inputs& inputs, const NodeFacts& facts) {
  const NodeConfig& config = facts.config;
  Daemons daemons = TRY(render_daemons(config, facts.daemons, facts.registries));
  NodeSpec spec{.merged = without_secrets(inputs.merged),
                .release = config.release,
                .release_source = inputs.release_source,
                .host = config.host,
                .proxies = config.proxies};
  if (daemons.containerd) spec.daemons.push_back(std::move(*daemons.containerd));
  std::ranges::move(render_helpers(config, spec.merged), std::back_inserter(spec.daemons));
  spec.daemons.push_back(std::move(daemons.kubelet));
  DesiredNode node = desire(std::move(spec), facts);
  node.warnings = std::move(daemons.warnings);
  return node;
}

DesiredNode desire(NodeSpec spec, const NodeFacts& facts) {
  DesiredNode node{std::move(spec), facts.config, facts.registries, facts.credentials,
                   render_pods(facts.config, facts.pods)};
  if (!node.spec.mounted_files) node.spec.mounted_files = node.pods.operator_files;
  return node;
}

}  // namespace podstage
