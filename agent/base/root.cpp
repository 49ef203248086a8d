#include "base/root.h"

#include <sys/stat.h>
#include <unistd.h>

#include <deque>

namespace podstage {
namespace {

bool is_stranger(uid_t user) { return user != 0 && user != ::geteuid(); }

// The other user who can have made this link, if there is one.
std::optional<uid_t> stranger_behind(const fs::path& link) {
  struct stat folder {};
  struct stat own {};
  if (::stat(link.parent_path().c_str(), &folder) != 0 || ::lstat(link.c_str(), &own) != 0) return std::nullopt;
  if (is_stranger(folder.st_uid)) return folder.st_uid;
  const bool is_shared = (folder.st_mode & (S_IWGRP | S_IWOTH)) != 0;
  return is_shared && is_stranger(own.st_uid) ? std::optional{own.st_uid} : std::nullopt;
}

enum class Links { any, trusted };

Result<fs::path> resolve(const fs::path& top, const fs::path& node_path, Links followed) {
  constexpr int most_links = 40;  // The kernel's limit.
  int links = 0;
  fs::path resolved = top;
  std::deque<fs::path> names(node_path.begin(), node_path.end());
  while (!names.empty()) {
    const fs::path name = std::move(names.front());
    names.pop_front();
    if (name == "/") {
      resolved = top;
    } else if (name == "..") {
      if (resolved != top) resolved = resolved.parent_path();
    } else if (!name.empty() && name != ".") {
      std::error_code not_a_link;
      const fs::path next = resolved / name;
      const fs::path target = fs::read_symlink(next, not_a_link);
      if (not_a_link) {
        resolved = next;
      } else if (const auto user = followed == Links::trusted ? stranger_behind(next) : std::nullopt) {
        return fail_at({"/" / next.lexically_relative(top)},
                       fmt::format("this is a link in a folder where the user {} can write, so podstage does not "
                                   "follow it",
                                   *user),
                       "put a real file or folder in its place; if you did not make the link, find out who did");
      } else if (++links > most_links) {
        // Handing back the link would let the kernel follow it out of the root; below a device nothing opens.
        return fs::path("/dev/null/link-loop") / node_path.relative_path();
      } else {
        names.insert(names.begin(), target.begin(), target.end());
      }
    }
  }
  return resolved;
}

}  // namespace

Root::Root(const fs::path& directory) {
  std::error_code ignored;  // A folder that cannot be reached is reported by the first access to it.
  directory_ = fs::weakly_canonical(fs::absolute(directory), ignored);
  if (directory_.empty()) directory_ = fs::absolute(directory);
  if (!directory_.has_filename()) directory_ = directory_.parent_path();
}

fs::path Root::operator/(const fs::path& node_path) const {
  return is_host() ? node_path : *resolve(directory_, node_path, Links::any);
}

fs::path Root::entry(const fs::path& node_path) const { return *this / node_path.parent_path() / node_path.filename(); }

Result<fs::path> Root::guarded(const fs::path& node_path) const {
  return resolve(directory_, node_path, Links::trusted);
}

}  // namespace podstage
