#pragma once

#include "base/environment.h"
#include "base/root.h"

namespace podstage {

// The files of the certificate authorities that a Go program, such as RKE2, trusts. As this process's paths.
// Under --root they are the node's and this machine's own.
[[nodiscard]] std::vector<fs::path> system_authorities(const Root& root, const Environment& environment);

}  // namespace podstage
