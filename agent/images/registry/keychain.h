#pragma once

#include <stop_token>

#include "images/registry/routes.h"

namespace podstage {

// Where credentials come from when registries.yaml has none. Paths as the node sees them.
struct Keychain {
  fs::path provider_config;  // The kubelet's CredentialProviderConfig.
  fs::path provider_directory;
  fs::path docker_config = "/root/.docker/config.json";
};

// Asks the kubelet's credential providers if both of their paths exist, else reads Docker's file.
[[nodiscard]] Result<std::optional<RegistryAuth>> find_credentials(const Root& root, const Keychain& keychain,
                                                                   const RegistryRoute& route,
                                                                   const std::stop_token& stop);

// The kubelet's matchImages rule: a * stands for part of one label of the host, and the path is a prefix.
[[nodiscard]] bool image_matches(std::string_view pattern, std::string_view image);

}  // namespace podstage
