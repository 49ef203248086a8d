#pragma once

#include "reconcile/inputs/inputs.h"

namespace podstage {

struct Findings {
  Diagnostics diagnostics;  // By file, and then by line.
  // Why not all could be checked, although this is the node. It is among the diagnostics too, as a note.
  std::optional<Error> obstacle;
};

// Every fault of the operator's files, for `config check`, `plan` and `doctor`. Read-only.
[[nodiscard]] Findings all_findings(const Inputs& inputs);

}  // namespace podstage
