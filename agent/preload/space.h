#pragma once

#include <cstdint>

#include "base/result.h"

namespace podstage {

struct DiskSpace {
  std::uint64_t capacity = 0;
  std::uint64_t available = 0;
};

// Of the file system that holds `path`, or the nearest folder above it that exists.
[[nodiscard]] Result<DiskSpace> disk_space(const fs::path& path);

}  // namespace podstage
