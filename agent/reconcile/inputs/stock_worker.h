#pragma once

#include "base/layout.h"
#include "config/settings/merged_config.h"

namespace podstage {

// The cluster's settings, as far as the files of a worker show what RKE2 last got from its servers.
// Empty if RKE2 has not run there.
[[nodiscard]] KeyValues settings_left_by_rke2(const Root& root, const Layout& layout);

}  // namespace podstage
