#pragma once

#include "base/result.h"

// Hides what looks like a secret, by the name before it, in text that is bound for a log or a report.
namespace podstage {

inline constexpr std::string_view hidden_secret = "********";

// A password in a URL, and all that follows a name such as `client-secret=`.
[[nodiscard]] std::string mask_assignment(std::string text);

// The same for each line of a manifest, a configuration file or a log, and for YAML and TOML fields too.
[[nodiscard]] Strings mask_secrets(Strings lines);

}  // namespace podstage
