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

// The keys of the snapshots into which a pull is unpacking a layer, or was when it died.
[[nodiscard]] Result<Strings> list_pull_unpacks(const Containerd& containerd, const std::string& snapshotter);

// Fills an empty folder with a layer. Only for overlayfs.
using LayerWriter = std::function<Result<>(const fs::path& folder)>;

struct UnpackHooks {
  // If it is empty or fails, containerd does the work, and checks the diff id.
  LayerWriter write;
  // Called before containerd does the work.
  std::function<Result<>()> store_blob;
  // Told of the layer's folder before containerd records the layer. Returns the labels for that record.
  std::function<Result<Labels>(const fs::path& folder)> before_commit;
};

// Unpacks the layer onto the snapshot `parent` (empty for the lowest), unless that was done before. Not for two threads
// with one chain id. The error is `unsupported` if this containerd lacks the snapshotter or may not mount.
[[nodiscard]] Result<> unpack_layer(const Lease& lease, const std::string& snapshotter, const ImageLayer& layer,
                                    const std::string& parent, UnpackHooks hooks);

// Removes the snapshots that have these labels, and all that lie on them, those of containers too. Returns how many.
[[nodiscard]] Result<std::size_t> remove_snapshots(const Containerd& containerd, const std::string& snapshotter,
                                                   const Labels& labels);

}  // namespace podstage
