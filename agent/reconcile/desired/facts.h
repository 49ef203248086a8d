#pragma once

#include "node/daemons/daemons.h"
#include "node/pki/credentials.h"
#include "node/pods/pods.h"
#include "reconcile/inputs/inputs.h"

namespace podstage {

// All that a DesiredNode takes from the disk, the clock and the random generator. Gathering it writes nothing.
struct NodeFacts {
  NodeConfig config;
  Registries registries;
  CredentialPlan credentials;
  PodFacts pods;
  DaemonFacts daemons;  // Not needed for a generation, which holds its daemons ready.
};

// For the operator's files.
[[nodiscard]] Result<NodeFacts> gather_facts(const Inputs& inputs, WallClock::time_point now);
// For a generation: today's certificates and secrets, but the mounted files as they were then.
[[nodiscard]] Result<NodeFacts> gather_facts(const InputSources& sources, const NodeSpec& spec,
                                             WallClock::time_point now);

}  // namespace podstage
