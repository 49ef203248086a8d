#include "preload/space.h"

#include <sys/statvfs.h>

#include "base/files.h"

namespace podstage {

fs::path nearest_existing(fs::path path) {
  while (!path_exists(path) && path.has_relative_path()) path = path.parent_path();
  return path;
}

Result<DiskSpace> disk_space(const fs::path& path) {
  struct statvfs status {};
  if (::statvfs(nearest_existing(path).c_str(), &status) != 0) return path_failure("find the free space in", path);
  return DiskSpace{status.f_blocks * status.f_frsize, status.f_bavail * status.f_frsize};
}

}  // namespace podstage
