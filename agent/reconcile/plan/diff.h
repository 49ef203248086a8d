#pragma once

#include "base/result.h"

namespace podstage {

// A unified diff without its file header, with secrets masked. A changed secret shows as a changed line.
[[nodiscard]] Strings masked_diff(std::string_view before, std::string_view after);

// What differs between two manifests of a pod, by name: "+ --v=2", "- mount /etc/a". Secrets are masked. Hashes and
// the names of volumes are left out.
[[nodiscard]] Strings pod_differences(std::string_view before, std::string_view after);

}  // namespace podstage
