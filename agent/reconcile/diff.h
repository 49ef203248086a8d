#pragma once

#include "base/result.h"

namespace podstage {

// A unified diff without its file header, with secrets masked. A changed secret shows as a changed line.
[[nodiscard]] Strings masked_diff(std::string_view before, std::string_view after);

// The lines of a manifest, a configuration file or a log, without the values that look like secrets.
[[nodiscard]] Strings mask_secrets(Strings lines);

}  // namespace podstage
