#pragma once

#include "containerd/lease.h"
#include "images/image.h"

namespace podstage {

// On an image's config, it says that the image is unpacked, and keeps the snapshots.
[[nodiscard]] inline std::string snapshot_label(const std::string& snapshotter) {
  return "containerd.io/gc.ref.snapshot." + snapshotter;
}

// Has containerd unpack the layer onto the snapshot `parent` (empty for the lowest), unless it has done so before.
// Fails if the content does not match the layer's diff id. Not for two threads with one chain id.
[[nodiscard]] Result<> unpack_layer(const Lease& lease, const std::string& snapshotter, const ImageLayer& layer,
                                    const std::string& parent);

// Whether such a failure lies with this containerd, which lacks the snapshotter or may not mount, and not the layer.
[[nodiscard]] bool cannot_unpack_anything(const Error& failure);

}  // namespace podstage
