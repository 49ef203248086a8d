#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/environment.h"
#include "base/managed_file.h"

namespace podstage {

// A file of the operator's that a daemon reads. Only its digest is kept, so a generation cannot restore it.
struct OperatorFile {
  fs::path path;
  std::string digest;
  fs::path copy;  // Where the daemon expects a copy, if it does not read the file in place.
  bool operator==(const OperatorFile&) const = default;
};

// Files at or below `path` that start with `marker` are generated: they go when the daemon no longer has them.
struct GeneratedFiles {
  fs::path path;
  std::string marker;
  bool operator==(const GeneratedFiles&) const = default;
};

// containerd or the kubelet as it should run. Paths are as the node sees them.
struct Daemon {
  std::string name;
  std::string unit;
  Strings argv;
  Environment environment;  // May hold a proxy's password,
  ManagedFiles files;       // and these a registry's.
  std::vector<OperatorFile> operator_files;
  std::vector<GeneratedFiles> generated;
  // Certificates and kubeconfigs, which are renewed outside generations; new content restarts the daemon.
  std::vector<fs::path> credentials;
  bool operator==(const Daemon&) const = default;
};

void to_json(nlohmann::json& json, const Daemon& daemon);
void from_json(const nlohmann::json& json, Daemon& daemon);

// Generated files on disk that `daemon` does not have. Read-only, for a plan.
[[nodiscard]] Result<std::vector<fs::path>> stale_files(const Root& root, const Daemon& daemon);
// Writes the files and copies, and removes the stale ones. True if anything changed.
[[nodiscard]] Result<bool> write_daemon_files(const Root& root, const Daemon& daemon);
// Of all that the process reads when it starts, its credentials as they are on disk included.
[[nodiscard]] Result<std::string> inputs_digest(const Root& root, const Daemon& daemon);

}  // namespace podstage
