#pragma once

#include <stop_token>

#include "base/result.h"

namespace podstage {

// Writes a layer into an empty overlay folder exactly as containerd would, but without hashing it a second time.
// Only for a layer that does not depend on those below it: files, folders and symbolic links, each after its parent
// folder. Anything else (whiteouts, hard links, devices, extended attributes) is refused before a byte is written.
[[nodiscard]] Result<> unpack_simple_layer(const fs::path& layer, const fs::path& folder, const std::stop_token& stop);

}  // namespace podstage
