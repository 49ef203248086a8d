#pragma once

#include <set>

#include "config/release/reference.h"
#include "peers/containerd/content.h"

namespace podstage {

// CRI tells nothing of a pull's progress, so this looks at what containerd downloads and unpacks.
class PullProgress {
 public:
  // Before the pull starts.
  PullProgress(Containerd containerd, Reference image, std::string snapshotter);

  // Whether the pull has got on since the last call.
  [[nodiscard]] bool has_moved();
  // Whether a registry has sent the image's manifest, now or in an earlier attempt.
  [[nodiscard]] bool has_begun() const { return !downloads_.empty(); }
  // Of all the blobs that it was seen to download.
  [[nodiscard]] std::uint64_t bytes() const;

 private:
  // The blobs that the repository's manifests name.
  [[nodiscard]] std::set<std::string> own_blobs() const;
  [[nodiscard]] Strings unpacks() const;

  Containerd containerd_;
  Reference image_;
  std::string snapshotter_;
  Strings old_unpacks_;
  std::map<std::string, std::uint64_t> downloads_;
};

}  // namespace podstage
