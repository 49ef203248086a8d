#pragma once

#include "cli/command.h"
#include "reconcile/apply/reconciler.h"

namespace podstage {

// Does what the service would, for a command that runs while there is none: takes the lock, runs `pass`, and waits
// for its images and objects.
[[nodiscard]] Result<ExitStatus> run_one_pass(const Invocation& invocation, std::string_view command, const Pass& pass);

}  // namespace podstage
