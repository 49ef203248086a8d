#include "images/import/space.h"

#include <sys/statvfs.h>

#include "base/files.h"
#include "base/text.h"

namespace podstage {

std::uint64_t DiskSpace::reserve() const { return std::min<std::uint64_t>(capacity / 100, 256 * mib); }

Result<DiskSpace> disk_space(const fs::path& path) {
  fs::path existing = path;
  while (!path_exists(existing) && existing.has_relative_path()) existing = existing.parent_path();
  struct statvfs status {};
  if (::statvfs(existing.c_str(), &status) != 0) return path_failure("find the free space in", path);
  return DiskSpace{status.f_blocks * status.f_frsize, status.f_bavail * status.f_frsize,
                   status.f_files > 0 && status.f_favail == 0, (status.f_flag & ST_RDONLY) != 0};
}

Result<> require_room(const fs::path& path, std::uint64_t bytes, std::string_view action) {
  const DiskSpace space = TRY(disk_space(path));
  if (bytes == 0 || (space.available >= space.reserve() && space.available - space.reserve() >= bytes)) return {};
  return fail(ErrorKind::system,
              fmt::format("cannot {}: not enough space in {}: {} more is needed, and {} is free", action, path,
                          format_bytes(bytes + space.reserve()), format_bytes(space.available)),
              "free some space there, for example by removing the archives of earlier releases");
}

}  // namespace podstage
