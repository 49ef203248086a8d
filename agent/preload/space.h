#pragma once

#include "settings/settings.h"

namespace podstage {

struct DiskSpace {
  std::uint64_t capacity = 0;
  std::uint64_t available = 0;
};

// Of the file system that holds `path`, or the nearest folder above it that exists.
[[nodiscard]] Result<DiskSpace> disk_space(const fs::path& path);

// The free bytes below which the kubelet evicts pods: the largest nodefs or imagefs limit in kubelet-arg's
// eviction-hard and eviction-soft, else RKE2's 5%.
[[nodiscard]] std::uint64_t eviction_threshold(const Arguments& kubelet_arguments, std::uint64_t capacity);

}  // namespace podstage
