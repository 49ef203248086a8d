#pragma once

#include "reconcile/state/store.h"

namespace podstage {

struct ReleaseChoice {
  Release release;
  std::string source;  // "config.yaml:3", "last applied"
};

// The release that the node's files are of: the last applied, unless RKE2 has changed `bin` since. Empty if fresh.
[[nodiscard]] std::optional<Version> running_version(const Root& root, const Layout& layout, const StoredState& stored);

// The one that is named; else, beside RKE2, its binary's; else the running one; else the build's default.
[[nodiscard]] Result<ReleaseChoice> choose_release(const Root& root, const Settings& settings,
                                                   const StoredState& stored);

}  // namespace podstage
