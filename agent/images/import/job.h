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

struct PreloadReport;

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
  // Pods wait for the needed images: each is offered before its archive ends, and the others get idle priority.
  bool node_boots = false;

  Reporter reporter;
  // The runtime's folder, as the node sees it, is complete. On return a containerd answers, or it is an error.
  // Called in each pass that gets so far, from any thread.
  std::function<Result<>(const fs::path& folder)> on_runtime;
  // A needed image is usable. Called after on_runtime, perhaps more than once, from any thread.
  std::function<void(const Reference& image)> on_image;
  // Each archive with the name of a release's own, rke2-images*, has had its turn.
  std::function<void()> on_add_ons = [] {};
  // All is done but for some pulls.
  std::function<void(const PreloadReport& report)> on_interim = [](const PreloadReport&) {};
  // Whether another pass has been asked for since the last call. A pass that waits for pulls then does its work.
  std::function<bool()> take_due = [] { return false; };
};

}  // namespace podstage
