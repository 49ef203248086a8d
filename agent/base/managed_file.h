#pragma once

#include "base/files.h"
#include "base/root.h"

namespace podstage {

// A file as the node should have it: what the pure layers compute and the plan compares with the disk.
struct ManagedFile {
  enum class Rewrite { when_different, never };

  fs::path path;  // As the node sees it.
  std::string content;
  mode_t mode = 0600;
  mode_t directory_mode = 0700;  // For its folder, if that has to be made.
  std::optional<Owner> owner;
  Rewrite rewrite = Rewrite::when_different;
  bool operator==(const ManagedFile&) const = default;
};
using ManagedFiles = std::vector<ManagedFile>;

// Makes the disk agree, touching nothing that already does. True if the content was written.
// `staging_directory` is a node path; see WriteOptions.
[[nodiscard]] Result<bool> ensure_file(const Root& root, const ManagedFile& file,
                                       const fs::path& staging_directory = {});

}  // namespace podstage
