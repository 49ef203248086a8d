#pragma once

#include "base/result.h"

namespace podstage {

// The folder that stands for the node's "/" (--root). Settings and manifests hold paths as the node sees them;
// they pass through a Root on their way to a system call.
class Root {
 public:
  Root() = default;
  explicit Root(const fs::path& directory);

  // Only then may systemd, kernel settings and ports be touched.
  [[nodiscard]] bool is_host() const { return directory_ == "/"; }
  [[nodiscard]] const fs::path& directory() const { return directory_; }

  // Where `node_path` is for this process. Links are followed as under chroot, so none leads out.
  [[nodiscard]] fs::path operator/(const fs::path& node_path) const;
  // The same without following the last name: for reading, replacing or removing a link itself.
  [[nodiscard]] fs::path entry(const fs::path& node_path) const;
  // For what podstage writes, or copies from: the path with all its links resolved. It fails at a link that another
  // user could have made, as that user must not steer root. Open the result with O_NOFOLLOW.
  [[nodiscard]] Result<fs::path> guarded(const fs::path& node_path) const;

 private:
  fs::path directory_ = "/";
};

}  // namespace podstage
