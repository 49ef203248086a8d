#pragma once

#include <map>

#include "base/clock.h"
#include "base/layout.h"
#include "base/root.h"

// RKE2's bootstrap data: the CAs, keys and passwords that all servers share, as it keeps them in etcd.
namespace podstage {

struct BootstrapFile {
  std::string content;
  WallClock::time_point modified;
};
// By RKE2's names, such as "ServerCAKey".
using BootstrapData = std::map<std::string, BootstrapFile>;

inline constexpr std::string_view bootstrap_prefix = "/bootstrap";

// The file of each name, as the node sees it.
[[nodiscard]] std::map<std::string, fs::path> bootstrap_paths(const Layout& layout);
// Missing and empty files are left out.
[[nodiscard]] Result<BootstrapData> read_bootstrap_files(const Root& root, const Layout& layout);
// The file that it replaces is kept beside it.
[[nodiscard]] Result<> write_bootstrap_file(const Root& root, const fs::path& path, const BootstrapFile& file);

// Writes each file that differs.
[[nodiscard]] Result<> adopt_bootstrap_files(const Root& root, const Layout& layout, const BootstrapData& data);

// As a supervisor hands it to a server that joins. No error quotes a part of it.
[[nodiscard]] std::string encode_bootstrap(const BootstrapData& data);
[[nodiscard]] Result<BootstrapData> decode_bootstrap(std::string_view text);

// The key and the value in etcd, for a cluster whose token has this password.
[[nodiscard]] std::string bootstrap_key(std::string_view password);
[[nodiscard]] std::string encrypt_bootstrap(const BootstrapData& data, std::string_view password);
[[nodiscard]] Result<BootstrapData> decrypt_bootstrap(std::string_view value, std::string_view password);

}  // namespace podstage
