#pragma once

#include "base/report.h"
#include "images/registry/keychain.h"

namespace podstage {

struct PullJob {
  Root root;
  Reference image;
  Registries registries;
  Keychain keychain;
  Environment proxies;
  std::vector<fs::path> authorities;  // See system_authorities().
  fs::path folder;  // This process's path, for the blobs alone. What an earlier pull left there is resumed.
  Reporter reporter;
};

struct PulledImage {
  std::string id;                // Its config's digest.
  std::string source;            // The endpoint that gave it.
  std::vector<fs::path> layers;  // Verified, lowest first.
};

// Pulls the image for this node's platform without a containerd. The error says what each endpoint answered.
// Gives up within 45 s unless bytes are arriving, or a registry that has the image asks for patience.
[[nodiscard]] Result<PulledImage> pull_layers(const PullJob& job, const std::stop_token& stop);

}  // namespace podstage
