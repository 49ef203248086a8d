#include "base/root.h"

#include <deque>

namespace podstage {

Root::Root(const fs::path& directory) {
  std::error_code ignored;  // A folder that cannot be reached is reported by the first access to it.
  directory_ = fs::weakly_canonical(fs::absolute(directory), ignored);
  if (directory_.empty()) directory_ = fs::absolute(directory);
  if (!directory_.has_filename()) directory_ = directory_.parent_path();
}

fs::path Root::operator/(const fs::path& node_path) const {
  if (is_host()) return node_path;
  constexpr int most_links = 40;  // The kernel's limit.
  int links = 0;
  fs::path resolved = directory_;
  std::deque<fs::path> names(node_path.begin(), node_path.end());
  while (!names.empty()) {
    const fs::path name = std::move(names.front());
    names.pop_front();
    if (name == "/") {
      resolved = directory_;
    } else if (name == "..") {
      if (resolved != directory_) resolved = resolved.parent_path();
    } else if (!name.empty() && name != ".") {
      std::error_code not_a_link;
      const fs::path target = fs::read_symlink(resolved / name, not_a_link);
      if (not_a_link) {
        resolved /= name;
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

fs::path Root::entry(const fs::path& node_path) const { return *this / node_path.parent_path() / node_path.filename(); }

}  // namespace podstage
