#pragma once

#include "cli/command.h"
#include "reconcile/inputs/inputs.h"

namespace podstage {

[[nodiscard]] InputSources request_of(const Invocation& invocation);

// How a command starts: read-only, and without the network. Fails on the configuration's first error.
[[nodiscard]] Result<Inputs> load_inputs(const Invocation& invocation);
// For a command that needs this node's etcd. The settings have their secrets.
[[nodiscard]] Result<NodeConfig> load_etcd_server(const Invocation& invocation);

// By --json, or by --output as RKE2 has it.
[[nodiscard]] Result<bool> wants_json(const Invocation& invocation);

// For commands that report such errors themselves: they are in Inputs::diagnostics.
[[nodiscard]] Result<Inputs> load_inputs_unchecked(const Invocation& invocation);

}  // namespace podstage
