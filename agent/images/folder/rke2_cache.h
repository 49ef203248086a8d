#pragma once

#include "base/layout.h"
#include "base/root.h"

// agent/images/.cache.json, in which RKE2 looks up the archives that it need not import.
namespace podstage {

struct Archive;

// Enters the archives that are wholly imported. RKE2's other entries stay.
[[nodiscard]] Result<> update_rke2_cache(const Root& root, const Layout& layout, const std::vector<Archive>& archives);
// Only if podstage made it: without a watcher, RKE2 must again import, and so restore, everything at each start.
[[nodiscard]] Result<> remove_rke2_cache(const Root& root, const Layout& layout);

}  // namespace podstage
