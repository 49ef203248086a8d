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

// For a file that podstage writes or copies. See Root::guarded().
[[nodiscard]] Result<std::optional<std::string>> read_guarded(const Root& root, const fs::path& path,
                                                              std::size_t limit = 16 * mib);

// Gives a folder, with all that is in it, to that owner. The owner may change the tree meanwhile, and gains nothing.
[[nodiscard]] Result<> give_tree(const Root& root, const fs::path& folder, Owner owner);

// Makes the disk agree, touching nothing that already does. True if the content was written.
// `staging_directory` is a node path; see WriteOptions.
[[nodiscard]] Result<bool> ensure_file(const Root& root, const ManagedFile& file,
                                       const fs::path& staging_directory = {});

}  // namespace podstage
