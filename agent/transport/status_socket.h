#pragma once

#include "node/daemons/helpers.h"

namespace podstage {

// The other end of ask_helper(), for root alone. It changes the working directory.
[[nodiscard]] Result<> serve_status(const Root& root, std::string_view helper, std::function<HelperStatus()> status);

}  // namespace podstage
