#include "base/managed_file.h"

#include <fcntl.h>

namespace podstage {
namespace {

// Not open if the file does not exist.
Result<Fd> open_guarded(const Root& root, const fs::path& path) {
  const auto place = TRY(root.guarded(path));
  // Without O_NONBLOCK, a named pipe would make this wait for ever.
  Fd file{::open(place.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  if (!file && errno != ENOENT && errno != ENOTDIR) return path_failure("read", root / path);
  return file;
}

Result<struct stat> status_of(const Fd& file, const fs::path& name) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) return path_failure("inspect", name);
  return status;
}

Result<> give(const Fd& file, const struct stat& status, const fs::path& name, Owner owner) {
  if (Owner{status.st_uid, status.st_gid} == owner) return {};
  if (!S_ISDIR(status.st_mode) && status.st_nlink > 1 && status.st_uid != owner.user) {
    return fail_at({name}, "this file has a second name (a hard link), so podstage does not change its owner",
                   "replace it with a copy; if you did not make the link, find out who did");
  }
  if (::fchownat(file.get(), "", owner.user, owner.group, AT_EMPTY_PATH) != 0) {
    return path_failure("set the owner of", name);
  }
  return {};
}

Result<> give_entry(int folder, const fs::path& entry, const fs::path& name, Owner owner, int levels_left) {
  const Fd file{::openat(folder, entry.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
  if (!file) return errno == ENOENT ? Result<>{} : path_failure("inspect", name);
  const struct stat status = TRY(status_of(file, name));
  TRY(give(file, status, name, owner));
  if (!S_ISDIR(status.st_mode)) return {};
  if (levels_left == 0) return fail_at({name}, "the folders here are nested too deeply", "move this one away");
  for (const std::string& child : TRY(list_directory(fmt::format("/proc/self/fd/{}", file.get())))) {
    TRY(give_entry(file.get(), child, name / child, owner, levels_left - 1));
  }
  return {};
}

}  // namespace

Result<std::optional<std::string>> read_guarded(const Root& root, const fs::path& path, std::size_t limit) {
  const Fd file = TRY(open_guarded(root, path));
  if (!file) return std::nullopt;
  return read_all(file, root / path, limit);
}

Result<> give_tree(const Root& root, const fs::path& folder, Owner owner) {
  constexpr int most_levels = 32;
  return give_entry(AT_FDCWD, TRY(root.guarded(folder)), folder, owner, most_levels);
}

Result<bool> ensure_file(const Root& root, const ManagedFile& file, const fs::path& staging_directory) {
  const fs::path path = root / file.path;
  if (const Fd present = TRY(open_guarded(root, file.path))) {
    if (file.rewrite == ManagedFile::Rewrite::never) return false;
    const struct stat status = TRY(status_of(present, path));
    const bool has_mode = (status.st_mode & 07777) == file.mode;
    const bool has_owner = !file.owner || *file.owner == Owner{status.st_uid, status.st_gid};
    // A file with a second name is replaced, so that nothing changes under that name.
    if (TRY(read_all(present, path)) == file.content && ((has_mode && has_owner) || status.st_nlink == 1)) {
      if (file.owner) TRY(give(present, status, path, *file.owner));
      if (!has_mode && ::fchmod(present.get(), file.mode) != 0) return path_failure("set the mode of", path);
      return false;
    }
  }
  TRY(make_directories(path.parent_path(), file.directory_mode));
  const fs::path staging = staging_directory.empty() ? fs::path{} : root / staging_directory;
  TRY(write_file(path, file.content, {.mode = file.mode, .owner = file.owner, .staging_directory = staging}));
  return true;
}

}  // namespace podstage
