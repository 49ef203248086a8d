#pragma once

#include <map>
#include <stop_token>

#include "base/result.h"

namespace podstage {

// Relative path, then a file's size and CRC-32 or, for a symbolic link, "-> target".
using Fingerprints = std::map<std::string, std::string>;

// Applies layers, lowest first, to an empty folder that nobody else writes to, and syncs the result.
// Only /bin and /charts are taken, with RKE2's modes. Nothing outside the folder can be touched.
[[nodiscard]] Result<Fingerprints> extract_layers(const std::vector<fs::path>& layers, const fs::path& folder,
                                                  const std::stop_token& stop);

// The fingerprint of what is at `path` now.
[[nodiscard]] Result<std::string> fingerprint_of(const fs::path& path);

}  // namespace podstage
