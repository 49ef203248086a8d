#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/environment.h"
#include "base/layout.h"
#include "base/managed_file.h"
#include "peers/systemd/units.h"

namespace podstage {

// A file of the operator's that a daemon reads. Its digest names the copy in Layout::saved_files().
struct OperatorFile {
  fs::path path;
  std::string digest;
  fs::path copy;  // Where the daemon expects a copy, if it does not read the file in place.
  bool operator==(const OperatorFile&) const = default;
};

// containerd, the kubelet or a helper as it should run. Paths are as the node sees them.
struct Daemon {
  std::string name;
  std::string unit;
  Layout layout;
  Strings argv;
  Environment environment;  // May hold a proxy's password,
  ManagedFiles files;       // and these a registry's.
  std::vector<OperatorFile> operator_files;
  // Certificates and kubeconfigs, which are renewed outside generations; new content restarts the daemon.
  std::vector<fs::path> credentials;
  bool operator==(const Daemon&) const = default;
};

// The kubelet's drop-in folder, and the names in it for what `kubelet-arg` config and config-dir point to.
[[nodiscard]] inline fs::path kubelet_drop_ins(const Layout& layout) { return layout.agent() / "etc/kubelet.conf.d"; }
inline constexpr std::string_view kubelet_config_copy = "10-cli-config.conf";
inline constexpr std::string_view kubelet_config_dir_copy = "20-cli-config-dir";

// The *.conf files that the kubelet would read from this folder, in its order.
[[nodiscard]] Result<std::vector<fs::path>> kubelet_files_below(const Root& root, const fs::path& folder);

void to_json(nlohmann::json& json, const Daemon& daemon);
void from_json(const nlohmann::json& json, Daemon& daemon);

// Whether `found` says all that `wanted` does and no more, in another spelling, such as RKE2's. It is then left alone.
[[nodiscard]] bool means_the_same(const ManagedFile& wanted, const std::string& found);
// Generated files and folders on disk that `daemon` does not have. Read-only, for a plan.
[[nodiscard]] Result<std::vector<fs::path>> stale_files(const Root& root, const Daemon& daemon);
// Writes the files and copies, and removes the stale ones. True if anything changed.
[[nodiscard]] Result<bool> write_daemon_files(const Root& root, const Daemon& daemon);
// As it was when the daemon was computed. Empty if it has changed since, and no copy was saved.
[[nodiscard]] Result<std::optional<std::string>> recorded_content(const Root& root, const Daemon& daemon,
                                                                  const OperatorFile& file);
// Of all that the process reads when it starts, its credentials as they are on disk included.
[[nodiscard]] Result<std::string> inputs_digest(const Root& root, const Daemon& daemon);
// With that digest. Read-only.
[[nodiscard]] Result<UnitLaunch> launch_of(const Root& root, const Daemon& daemon);

}  // namespace podstage
