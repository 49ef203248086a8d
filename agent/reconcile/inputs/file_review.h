#pragma once

#include "reconcile/inputs/inputs.h"

namespace podstage {

// False in CI, or before a node is provisioned: what the settings name may well be missing there.
[[nodiscard]] bool is_on_node(const Inputs& inputs);

// Inputs::diagnostics, and what is wrong in the other files that the node reads. Read-only.
[[nodiscard]] Diagnostics review_files(const Inputs& inputs);

}  // namespace podstage
