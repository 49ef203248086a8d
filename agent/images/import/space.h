#pragma once

#include <cstdint>

#include "base/result.h"

namespace podstage {

struct DiskSpace {
  std::uint64_t capacity = 0;
  std::uint64_t available = 0;
  bool has_no_inodes = false;
  bool is_read_only = false;

  // The room that an import keeps free.
  [[nodiscard]] std::uint64_t reserve() const;
};

// Of the file system that holds `path`, or the nearest folder above it that exists.
[[nodiscard]] Result<DiskSpace> disk_space(const fs::path& path);

// Fails unless `bytes` more fit there, and leave some room for etcd and for containerd's database.
[[nodiscard]] Result<> require_room(const fs::path& path, std::uint64_t bytes, std::string_view action = "import it");

}  // namespace podstage
