#pragma once

#include <stop_token>

#include "config/host/node_config.h"
#include "images/registry/routes.h"

namespace podstage {

// Where the kubelet finds credentials that registries.yaml does not have. Paths as the node sees them.
struct Keychain {
  fs::path provider_config;  // The kubelet's CredentialProviderConfig: a file, or a folder of them.
  fs::path provider_directory;
  Environment environment;  // The providers'.
};

[[nodiscard]] Keychain keychain_of(const NodeConfig& config);

// Asks the credential providers if both of their paths exist, and then reads Docker's files.
[[nodiscard]] Result<std::optional<RegistryAuth>> find_credentials(const Root& root, const Keychain& keychain,
                                                                   const std::string& registry,
                                                                   const std::string& repository,
                                                                   const std::stop_token& stop);

// The kubelet's matchImages rule: a * stands for part of one label of the host, and the path is a prefix.
[[nodiscard]] bool image_matches(std::string_view pattern, std::string_view image);

}  // namespace podstage
