#pragma once

#include "cli/command.h"
#include "reconcile/inputs/inputs.h"

namespace podstage {

[[nodiscard]] InputSources request_of(const Invocation& invocation);

// How a command starts: read-only, and without the network. Fails on the configuration's first error.
[[nodiscard]] Result<Inputs> load_inputs(const Invocation& invocation);
// For commands that report such errors themselves: they are in Inputs::diagnostics.
[[nodiscard]] Result<Inputs> load_inputs_unchecked(const Invocation& invocation);

}  // namespace podstage
