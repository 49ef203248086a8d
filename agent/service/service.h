#pragma once

#include "reconcile/inputs/inputs.h"

#include <stop_token>

namespace podstage {

// `podstage server` and `podstage agent`: brings the node up and keeps it so, until `stop` fires.
// False if it could not start; that has been logged. Under a service manager it waits for better input instead.
[[nodiscard]] Result<bool> run_service(const InputSources& request, bool supervised, const std::stop_token& stop);

}  // namespace podstage
