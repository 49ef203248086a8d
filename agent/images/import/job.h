#pragma once

#include <functional>

#include "base/report.h"
#include "config/host/node_config.h"
#include "images/registry/registries.h"

namespace podstage {

// An image that the node cannot run without.
struct NeededImage {
  Reference reference;
  std::string user;  // "etcd", "pause"
};

// Pause, then the image of each static pod that the node runs. An image may be there for several users.
[[nodiscard]] std::vector<NeededImage> needed_images(const NodeConfig& config);

struct PreloadJob {
  Root root;
  NodeConfig config;
  Registries registries;
  // These come first, and are pulled if no archive holds them. The static pods' X-image.txt on disk are never pulled;
  // what they name only stays pinned.
  std::vector<NeededImage> needed;
  // These stay pinned if they are present, such as the previous generation's.
  std::vector<Reference> keep;
  // Whether to write agent/images/.cache.json, so that RKE2 skips its own import.
  bool keep_rke2_cache = false;

  Reporter reporter;
  // The runtime's folder, as the node sees it, is complete. On return a containerd answers, or it is an error.
  // Called once in each pass that gets so far, from any thread.
  std::function<Result<>(const fs::path& folder)> on_runtime;
  // A needed image is usable. Called after on_runtime, once for each distinct reference, from any thread.
  std::function<void(const Reference& image)> on_image;
};

}  // namespace podstage
