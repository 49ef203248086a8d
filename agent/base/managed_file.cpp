#include "base/managed_file.h"

namespace podstage {
namespace {

Result<> ensure_attributes(const fs::path& path, const ManagedFile& file) {
  const auto status = stat_path(path);
  if (!status) return path_failure("inspect", path);
  if (file.owner && *file.owner != Owner{status->st_uid, status->st_gid} &&
      ::chown(path.c_str(), file.owner->user, file.owner->group) != 0) {
    return path_failure("set the owner of", path);
  }
  if ((status->st_mode & 07777) != file.mode && ::chmod(path.c_str(), file.mode) != 0) {
    return path_failure("set the mode of", path);
  }
  return {};
}

}  // namespace

Result<bool> ensure_file(const Root& root, const ManagedFile& file, const fs::path& staging_directory) {
  const fs::path path = root / file.path;
  if (file.rewrite == ManagedFile::Rewrite::never && path_exists(path)) return false;
  if (TRY(read_if_present(path)) == file.content) {
    TRY(ensure_attributes(path, file));
    return false;
  }
  TRY(make_directories(path.parent_path(), file.directory_mode));
  const fs::path staging = staging_directory.empty() ? fs::path{} : root / staging_directory;
  TRY(write_file(path, file.content, {.mode = file.mode, .owner = file.owner, .staging_directory = staging}));
  return true;
}

}  // namespace podstage
