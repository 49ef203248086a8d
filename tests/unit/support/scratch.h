#pragma once

#include <map>

#include "base/root.h"

namespace podstage::test {

// A temporary folder that serves as a node's root. Paths given to it may be absolute or relative.
class ScratchDir {
 public:
  ScratchDir();
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] Root root() const { return Root{path_}; }
  [[nodiscard]] fs::path operator/(const fs::path& name) const { return path_ / name.relative_path(); }

  // Makes the folders too.
  void write(const fs::path& name, std::string_view content) const;
  [[nodiscard]] std::string read(const fs::path& name) const;
  [[nodiscard]] bool has(const fs::path& name) const;
  // Inode and change time of each file below `folder`: equal snapshots mean that nothing was written.
  [[nodiscard]] std::map<std::string, std::string> snapshot(const fs::path& folder = {}) const;

 private:
  fs::path path_;
};

// A file of this repository.
[[nodiscard]] fs::path source_path(const fs::path& name);

}  // namespace podstage::test
