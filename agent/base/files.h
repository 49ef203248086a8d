#pragma once

#include <sys/stat.h>

#include <functional>

#include "base/handle.h"
#include "base/result.h"

// File system calls on this process's own paths (see Root). Whatever changes a name is atomic and synced.
namespace podstage {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

struct Owner {
  uid_t user = 0;
  gid_t group = 0;
  bool operator==(const Owner&) const = default;
};

struct WriteOptions {
  mode_t mode = 0600;
  std::optional<Owner> owner;
  // Where the file is built, if not beside its target. The kubelet runs whatever appears in pod-manifests.
  fs::path staging_directory;
};

// Adds O_CLOEXEC.
[[nodiscard]] Result<Fd> open_file(const fs::path& path, int flags, mode_t mode = 0600);
// Follows links. Empty if there is nothing, or it cannot be reached.
[[nodiscard]] std::optional<struct stat> stat_path(const fs::path& path);
[[nodiscard]] bool path_exists(const fs::path& path);

// A file larger than `limit` is refused.
[[nodiscard]] Result<std::string> read_file(const fs::path& path, std::size_t limit = 16 * mib);
[[nodiscard]] Result<std::optional<std::string>> read_if_present(const fs::path& path, std::size_t limit = 16 * mib);
// The rest of an open file. `name` is for the error message.
[[nodiscard]] Result<std::string> read_all(const Fd& file, const fs::path& name, std::size_t limit = 16 * mib);
// Gives the rest of an open file to `take`, piece by piece.
[[nodiscard]] Result<> read_pieces(const Fd& file, const fs::path& name,
                                   const std::function<Result<>(std::string_view)>& take);
// Names in byte order. A missing folder is an empty one.
[[nodiscard]] Result<Strings> list_directory(const fs::path& path);

// `name` is for the error message.
[[nodiscard]] Result<> write_all(int descriptor, std::string_view bytes, const fs::path& name);
// Readers see the old file or the new one, also after a crash. The folder must exist.
[[nodiscard]] Result<> write_file(const fs::path& path, std::string_view content, const WriteOptions& options = {});
// Removes what a crash in write_file() has left, for a file that the next pass may not write again.
[[nodiscard]] Result<> remove_unfinished(const fs::path& path);
[[nodiscard]] Result<> replace_symlink(const fs::path& link, const fs::path& target);
[[nodiscard]] Result<> rename_synced(const fs::path& from, const fs::path& to);
// The last folder gets `mode` and missing parents 0755, whatever the umask. Existing ones are left as they are.
[[nodiscard]] Result<> make_directories(const fs::path& path, mode_t mode = 0755);
// A file, a link or a whole tree; a missing one is fine.
[[nodiscard]] Result<> remove_path(const fs::path& path);
[[nodiscard]] Result<> sync_directory(const fs::path& path);

}  // namespace podstage
