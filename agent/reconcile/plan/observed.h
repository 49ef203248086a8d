#pragma once

#include <map>
#include <set>

#include "base/managed_file.h"

namespace podstage {

// What is on the node now, as far as a DesiredNode has an opinion on it. Paths are as the node sees them.
struct Observed {
  struct File {
    std::string content;
    std::int64_t modified = 0;  // Nanoseconds.
    mode_t mode = 0;
    Owner owner;
  };
  enum class Runtime { absent, unpacked, active };
  enum class Etcd { no_data, only_member, maybe_more_members };

  std::map<fs::path, File> files;             // Those that exist. Mounted files have no content here.
  std::vector<fs::path> stale;                // Generated files that are no longer wanted.
  std::set<std::string> with_stale_files;     // The daemons that some of those belong to.
  std::set<std::string> running;              // Daemons, and
  std::set<std::string> outdated;             // those of them that were started from other inputs.
  Runtime runtime = Runtime::absent;          // The desired one.
  std::optional<std::string> linked_runtime;  // The one that `bin` leads to.
  Etcd etcd = Etcd::no_data;
  bool api_server_parked = false;  // By a pass that was cut short. Its manifest counts as being in its place.

  [[nodiscard]] const File* find(const fs::path& path) const {
    const auto found = files.find(path);
    return found == files.end() ? nullptr : &found->second;
  }
};

}  // namespace podstage
