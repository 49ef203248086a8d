#pragma once

#include "base/layout.h"
#include "base/managed_file.h"
#include "images/registry/registries.h"

// registries.yaml in containerd's terms.
namespace podstage {

[[nodiscard]] std::string toml_quoted(std::string_view text);

// containerd's registry.config_path.
[[nodiscard]] inline fs::path hosts_directory(const Layout& layout) { return layout.containerd_etc() / "certs.d"; }

// <hosts_directory>/<registry>/hosts.toml. containerd reads them at each pull, so a change needs no restart.
// `without_default` is disable-default-registry-endpoint. Does no I/O.
[[nodiscard]] ManagedFiles hosts_files(const Registries& registries, const Layout& layout, bool without_default);

// Node paths of the folders that were generated once and are not among `wanted`. The operator's own are left out.
[[nodiscard]] Result<std::vector<fs::path>> stale_hosts_folders(const Root& root, const Layout& layout,
                                                                const ManagedFiles& wanted);

// For containerd's configuration: host, then the keys of its table registry.configs.<host>.auth. Holds secrets.
using RegistryCredentials = std::map<std::string, std::map<std::string, std::string>>;
[[nodiscard]] RegistryCredentials containerd_credentials(const Registries& registries);

}  // namespace podstage
