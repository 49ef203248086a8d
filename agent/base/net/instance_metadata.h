#pragma once

#include "base/environment.h"
#include "base/net/http.h"

namespace podstage {

// One item of EC2's metadata service, such as "local-hostname", trimmed. Empty if it does not tell within a second.
[[nodiscard]] std::optional<std::string> instance_metadata(std::string_view item, const Environment& environment);

}  // namespace podstage
