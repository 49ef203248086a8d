#pragma once

#include "config/release/reference.h"
#include "oci/image.h"

// RKE2's lists, aliases and labels. No I/O.
namespace podstage {

inline constexpr std::string_view rke2_pin = "io.cattle.rke2.pinned";
// The second keeps the kubelet's clean-up away; the first says whose pin it is.
inline const Labels pin_labels{{std::string(rke2_pin), "pinned"}, {"io.cri-containerd.pinned", "pinned"}};

[[nodiscard]] bool has_labels(const Labels& labels, const Labels& wanted);

// The canonical name first, then repository@digest and both again under each extra registry.
// Without a digest, only the tags.
[[nodiscard]] Strings record_names(const Reference& image, const std::string& target_digest,
                                   const Strings& extra_registries);
// For each blob of the image: where it can be had. RKE2's embedded mirror serves only blobs that have them.
[[nodiscard]] Labels source_labels(const Reference& image, const Strings& extra_registries);

struct ListedImage {
  Reference reference;
  Origin origin;
};

struct ImageList {
  std::vector<ListedImage> images;
  std::optional<Error> problem;  // The first bad line, and how many more there are.
};

// A .txt file: a reference a line, and comments after "#".
[[nodiscard]] ImageList parse_image_list(std::string_view text, const std::string& file);

}  // namespace podstage
