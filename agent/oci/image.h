#pragma once

#include <functional>
#include <map>

#include "oci/manifest.h"

namespace podstage {

using Labels = std::map<std::string, std::string>;

// Wherever blobs are kept. Their content is known to match their digests.
struct BlobSource {
  std::function<std::optional<std::uint64_t>(const std::string& digest)> size_of;  // Empty if it is absent.
  std::function<Result<std::string>(const Descriptor& document)> read;
};

struct ImageBlob {
  Descriptor descriptor;
  Labels references;  // To its children. containerd's collector follows only these, and never reads the JSON.
};

struct ImageLayer {
  Descriptor descriptor;
  std::string diff_id;
  std::string chain_id;  // Names the snapshot of this layer on top of those below it.
};

// All that lies below an index or a manifest.
struct ImageContent {
  std::vector<ImageBlob> blobs;  // Those present, of all platforms; children before their parents.
  // An artifact is all that is no image: a signature, an attestation, a chart, a file.
  enum class Kind { artifact, foreign_image, image };
  Kind kind = Kind::artifact;
  // The rest is of the image for this node's platform, if there is one.
  std::string id;  // Its config's digest.
  std::vector<ImageLayer> layers;

  // An estimate.
  [[nodiscard]] std::uint64_t unpacked_size() const;
};

// Other platforms may be absent; this node's must be whole and agree with its config.
[[nodiscard]] Result<ImageContent> resolve_image(const Descriptor& target, const BlobSource& source);

}  // namespace podstage
