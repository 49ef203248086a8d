#pragma once

#include "oci/image.h"
#include "peers/containerd/lease.h"

namespace podstage {

// On an image's config, it says that the image is unpacked, and keeps the snapshots.
[[nodiscard]] inline std::string snapshot_label(const std::string& snapshotter) {
  return "containerd.io/gc.ref.snapshot." + snapshotter;
}

// For a layer whose diff id is verified.
[[nodiscard]] inline Labels uncompressed_label(const ImageLayer& layer) {
  return {{"containerd.io/uncompressed", layer.diff_id}};
}

// Fills an empty folder with a layer. If it fails, containerd does the work instead.
using LayerWriter = std::function<Result<>(const fs::path& folder)>;

// Unpacks the layer onto the snapshot `parent` (empty for the lowest), unless that was done before. A `writer` is only
// for overlayfs. Without one, it fails if the content does not match the diff id. Not for two threads with one chain
// id. The error is `unsupported` if this containerd lacks the snapshotter or may not mount.
[[nodiscard]] Result<> unpack_layer(const Lease& lease, const std::string& snapshotter, const ImageLayer& layer,
                                    const std::string& parent, const LayerWriter& writer = {});

}  // namespace podstage
