#include "images/preload/pull_progress.h"

#include "peers/containerd/snapshots.h"

namespace podstage {

PullProgress::PullProgress(Containerd containerd, Reference image, std::string snapshotter)
    : containerd_(std::move(containerd)),
      image_(std::move(image)),
      snapshotter_(std::move(snapshotter)),
      old_unpacks_(unpacks()) {}

Strings PullProgress::unpacks() const { return list_pull_unpacks(containerd_, snapshotter_).value_or(Strings{}); }

std::set<std::string> PullProgress::own_blobs() const {
  std::set<std::string> digests;
  for (const auto& [digest, blob] : list_blobs(containerd_).value_or(StoredBlobs{})) {
    // Under any host: containerd leaves the port out of this label.
    const bool is_own = std::ranges::any_of(blob.labels, [&](const auto& label) {
      return label.first.starts_with("containerd.io/distribution.source.") &&
             has_item(split(label.second, ','), image_.repository);
    });
    for (const auto& [key, child] : blob.labels) {
      if (is_own && key.starts_with("containerd.io/gc.ref.content.")) digests.insert(child);
    }
  }
  return digests;
}

bool PullProgress::has_moved() {
  const auto now = list_downloads(containerd_).value_or(decltype(downloads_){});
  const std::set<std::string> own = now.empty() ? std::set<std::string>{} : own_blobs();
  bool is_downloading = false;
  bool moved = false;
  for (const auto& [digest, size] : now) {
    if (!own.contains(digest)) continue;
    is_downloading = true;
    const auto [known, is_new] = downloads_.try_emplace(digest, size);
    moved = std::exchange(known->second, size) != size || is_new || moved;
  }
  if (is_downloading) return moved;
  // Unpacking shows no bytes, and needs no network.
  return std::ranges::any_of(unpacks(), [&](const std::string& key) { return !has_item(old_unpacks_, key); });
}

std::uint64_t PullProgress::bytes() const {
  std::uint64_t sum = 0;
  for (const auto& [digest, size] : downloads_) sum += size;
  return sum;
}

}  // namespace podstage
