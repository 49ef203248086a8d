#include "base/files.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

namespace podstage {
namespace {

// The name is fixed, so the next attempt replaces what a crash left. Writers hold the node's lock.
fs::path temporary_for(const fs::path& path, const fs::path& staging_directory) {
  return (staging_directory.empty() ? path.parent_path() : staging_directory) /
         fmt::format(".{}.podstage-new", path.filename());
}

Result<> unlink_if_present(const fs::path& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) return path_failure("remove", path);
  return {};
}

}  // namespace

Result<Fd> open_file(const fs::path& path, int flags, mode_t mode) {
  Fd file{::open(path.c_str(), flags | O_CLOEXEC, mode)};
  if (!file) return path_failure("open", path);
  return file;
}

std::optional<struct stat> stat_path(const fs::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return status;
}

bool path_exists(const fs::path& path) { return stat_path(path).has_value(); }

Result<std::optional<std::string>> read_if_present(const fs::path& path, std::size_t limit) {
  // Without O_NONBLOCK, opening a named pipe would wait for ever.
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::optional<std::string>{};
  if (!file || ::fcntl(file.get(), F_SETFL, 0) != 0) return path_failure("read", path);
  return read_all(file, path, limit);
}

Result<std::string> read_all(const Fd& file, const fs::path& name, std::size_t limit) {
  std::string content;
  std::array<char, 64 * kib> buffer;
  while (const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), buffer.data(), buffer.size()))) {
    if (count < 0) return path_failure("read", name);
    content.append(buffer.data(), static_cast<std::size_t>(count));
    if (content.size() > limit) {
      return fail_at({name}, fmt::format("the file is larger than the limit of {} KiB", limit / kib),
                     "check that this is the file you meant, or make it smaller");
    }
  }
  return content;
}

Result<std::string> read_file(const fs::path& path, std::size_t limit) {
  auto content = TRY(read_if_present(path, limit));
  if (!content) return os_failure(ENOENT, fmt::format("read {}", path));
  return std::move(*content);
}

Result<> read_pieces(const Fd& file, const fs::path& name, const std::function<Result<>(std::string_view)>& take) {
  std::string piece(mib, '\0');
  while (const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), piece.data(), piece.size()))) {
    if (count < 0) return path_failure("read", name);
    TRY(take({piece.data(), static_cast<std::size_t>(count)}));
  }
  return {};
}

Result<Strings> list_directory(const fs::path& path) {
  Strings names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error.value() != ENOENT) return os_failure(error.value(), fmt::format("list {}", path));
  std::ranges::sort(names);
  return names;
}

Result<> write_all(int descriptor, std::string_view bytes, const fs::path& name) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor, bytes.data(), bytes.size()));
    if (count < 0) return path_failure("write", name);
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return {};
}

Result<> write_file(const fs::path& path, std::string_view content, const WriteOptions& options) {
  const fs::path temporary = temporary_for(path, options.staging_directory);
  TRY(unlink_if_present(temporary));
  const Fd file{::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  if (!file) return path_failure("write", path);
  ScopeGuard discard([&] { ::unlink(temporary.c_str()); });
  TRY(write_all(file.get(), content, path));
  if (options.owner && ::fchown(file.get(), options.owner->user, options.owner->group) != 0) {
    return path_failure("set the owner of", path);
  }
  if (::fchmod(file.get(), options.mode) != 0 || ::fsync(file.get()) != 0) return path_failure("write", path);
  TRY(rename_synced(temporary, path));
  discard.dismiss();
  return {};
}

Result<> remove_unfinished(const fs::path& path) { return unlink_if_present(temporary_for(path, {})); }

Result<> replace_symlink(const fs::path& link, const fs::path& target) {
  const fs::path temporary = temporary_for(link, {});
  TRY(unlink_if_present(temporary));
  if (::symlink(target.c_str(), temporary.c_str()) != 0) return path_failure("create the link", link);
  ScopeGuard discard([&] { ::unlink(temporary.c_str()); });
  TRY(rename_synced(temporary, link));
  discard.dismiss();
  return {};
}

Result<> rename_synced(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) return path_failure("put in place", to);
  return sync_directory(to.parent_path());
}

Result<> make_directories(const fs::path& path, mode_t mode) {
  if (path.empty() || path_exists(path)) return {};
  if (!path.has_filename()) return make_directories(path.parent_path(), mode);
  TRY(make_directories(path.parent_path()));
  if (::mkdir(path.c_str(), mode) != 0) {
    if (errno == EEXIST) return {};  // Another thread was first.
    return path_failure("create", path);
  }
  const auto made = stat_path(path);
  if (made && (made->st_mode & 0777) != mode && ::chmod(path.c_str(), mode) != 0) return path_failure("create", path);
  return sync_directory(path.parent_path());
}

Result<> remove_path(const fs::path& path) {
  std::error_code error;
  const auto removed = fs::remove_all(path, error);
  if (error) return os_failure(error.value(), fmt::format("remove {}", path));
  return removed > 0 ? sync_directory(path.parent_path()) : Result<>{};
}

Result<> sync_directory(const fs::path& path) {
  const Fd directory = TRY(open_file(path.empty() ? "." : path, O_RDONLY | O_DIRECTORY));
  if (::fsync(directory.get()) != 0) return path_failure("sync", path);
  return {};
}

}  // namespace podstage
