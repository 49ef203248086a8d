#include "images/import/blob_uploader.h"

#include "images/folder/archives.h"
#include "images/import/space.h"
#include "oci/simple_layer.h"
#include "peers/containerd/snapshots.h"

namespace podstage {

BlobUploader::Item& BlobUploader::item(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  return items_[key];
}

Result<bool> BlobUploader::hold(const std::string& digest, std::uint64_t size) {
  if (!TRY(find_blob(lease_->client(), digest))) return false;
  TRY(lease_->hold_blob(digest));
  // containerd's garbage collector may have removed the blob meanwhile.
  const auto stored = TRY(find_blob(lease_->client(), digest));
  return stored && stored->size == size;
}

Result<> BlobUploader::add_blob(const Descriptor& blob, Labels labels, const Reference& image) {
  Item& state = item("blob " + blob.digest);
  const std::scoped_lock lock(state.mutex);
  if (!state.leased) state.leased = TRY(hold(blob.digest, blob.size));
  if (state.leased) {
    const Labels present = TRY(find_blob(lease_->client(), blob.digest)).value_or(StoredBlob{}).labels;
    if (!has_labels(present, labels)) TRY(label_blob(lease_->client(), blob.digest, labels));
  } else {
    labels.merge(source_labels(image, extra_registries(target_.job.config.settings)));
    const BlobFile file = spool_.find(blob.digest).value_or(BlobFile{});
    const Ingested how = TRY(ingest_blob(*lease_, file, labels, target_.containerd_root()));
    state.leased = true;
    if (how == Ingested::was_there) return {};
    bytes_written_ += blob.size;
    target_.job.reporter.debug(fmt::format("{} blob {} ({})", how == Ingested::placed ? "placed" : "streamed",
                                           blob.digest, format_bytes(blob.size)));
  }
  if (blob.is_layer()) spool_.drop_file(blob.digest);
  return {};
}

Result<> BlobUploader::unpack(const ImageLayer& layer, const std::string& parent) {
  Item& state = item("snapshot " + layer.chain_id);
  const std::scoped_lock lock(state.mutex);
  if (state.leased) return {};
  const std::string& snapshotter = target_.job.config.settings.snapshotter;
  const auto root = target_.containerd_root();
  LayerWriter writer;
  // A plain layer's digest is its diff id, so containerd would only repeat the check that it has passed.
  if (root && snapshotter == "overlayfs" && layer.descriptor.digest == layer.diff_id) {
    writer = [&](const fs::path& folder) -> Result<> {
      const bool is_ours = folder.native().starts_with((*root / "").native());
      auto written = is_ours ? unpack_simple_layer(blob_path(*root, layer.diff_id), folder, target_.stop)
                             : fail("containerd has another data folder");
      if (!written)
        target_.job.reporter.debug(
            fmt::format("containerd unpacks layer {}: {}", layer.descriptor.digest, written.error().problem));
      return written;
    };
  }
  TRY(unpack_layer(*lease_, snapshotter, layer, parent, writer));
  state.leased = true;
  return {};
}

bool BlobUploader::has_room(std::uint64_t bytes) const {
  const auto space = disk_space(target_.spool_folder());
  const DiskEviction& eviction = target_.job.config.settings.disk_eviction;
  return space && space->available >= eviction.threshold(space->capacity) + space->reserve() + bytes;
}

void BlobUploader::skip_unpacking(std::string cause) {
  const std::scoped_lock lock(mutex_);
  if (!why_not_unpacked_) why_not_unpacked_ = std::move(cause);
}

std::optional<std::string> BlobUploader::why_not_unpacked() const {
  const std::scoped_lock lock(mutex_);
  return why_not_unpacked_;
}

Result<> BlobUploader::store_layers(const NamedImage& image, const ImageContent& content) {
  for (const ImageLayer& layer : content.layers) {
    const Labels labels = layer.descriptor.digest == layer.diff_id ? uncompressed_label(layer) : Labels{};
    TRY(add_blob(layer.descriptor, labels, image.reference));
  }
  return {};
}

Result<bool> BlobUploader::add_layers(const NamedImage& image, const ImageContent& content) {
  TRY(store_layers(image, content));
  const std::uint64_t size = content.unpacked_size();
  const std::uint64_t in_flight = bytes_unpacking_ += size;
  const ScopeGuard ended([&] { bytes_unpacking_ -= size; });
  if (!target_.is_needed(image) && !has_room(in_flight)) {
    skip_unpacking("the free space would come too close to the kubelet's eviction threshold");
    return false;
  }
  std::string parent;
  for (const ImageLayer& layer : content.layers) {
    const Result<> unpacked = unpack(layer, std::exchange(parent, layer.chain_id));
    if (!unpacked && unpacked.error().kind == ErrorKind::unsupported) {
      skip_unpacking(unpacked.error().problem);
      return false;
    }
    TRY(unpacked);
  }
  return true;
}

Result<> BlobUploader::add_image(const NamedImage& image, const ImageContent& content) {
  const bool unpacked = TRY(add_layers(image, content)) && !content.layers.empty();
  for (const auto& [blob, references] : content.blobs) {
    Labels labels = references;
    if (unpacked && blob.digest == content.id) {
      labels[snapshot_label(target_.job.config.settings.snapshotter)] = content.layers.back().chain_id;
    }
    TRY(add_blob(blob, std::move(labels), image.reference));
  }
  return {};
}

}  // namespace podstage
