#include "images/import/blob_uploader.h"

#include "images/folder/archives.h"
#include "images/import/space.h"
#include "oci/simple_layer.h"

namespace podstage {
namespace {

// Up to this size, syncing a blob costs no more than noting that it is not synced.
constexpr std::uint64_t small_layer = mib;

}  // namespace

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
    const BlobFile file = TRY(spool_.file_of(blob.digest));
    const auto root = target_.shortcut();
    const bool syncs_later =
        root && blob.is_layer() && blob.size > small_layer && !TRY(spool_.await_write_back(blob.digest));
    if (syncs_later) TRY(target_.unsynced().add_blob(blob_path(*root, blob.digest)));
    const Ingested how = TRY(ingest_blob(*lease_, file, labels, root, syncs_later ? Sync::by_caller : Sync::first));
    state.leased = true;
    if (how == Ingested::was_there) return {};
    bytes_written_ += blob.size;
    target_.job.reporter.debug(fmt::format("{} blob {} ({})", how == Ingested::placed ? "placed" : "streamed",
                                           blob.digest, format_bytes(blob.size)));
  }
  // A placed file takes no space of its own, and another thread may be unpacking it.
  if (blob.is_layer() && !target_.shortcut()) spool_.drop_file(blob.digest);
  return {};
}

Result<> BlobUploader::add_layer(const ImageLayer& layer, const Reference& image) {
  const bool is_plain = layer.descriptor.digest == layer.diff_id;
  return add_blob(layer.descriptor, is_plain ? uncompressed_label(layer) : Labels{}, image);
}

// It reads the spool's file, and so need not wait until that is on the disk. Empty if containerd must do the work.
LayerWriter BlobUploader::own_writer(const ImageLayer& layer) {
  const auto root = target_.shortcut();
  // A plain layer's digest is its diff id, so containerd would only repeat the check that it has passed.
  if (!root || target_.job.config.settings.snapshotter != "overlayfs" || layer.descriptor.digest != layer.diff_id) {
    return {};
  }
  return [this, root = *root, digest = layer.diff_id](const fs::path& folder) -> Result<> {
    const fs::path spooled = TRY(spool_.file_of(digest)).path;
    auto written = folder.native().starts_with((root / "").native())
                       ? unpack_simple_layer(spooled.empty() ? blob_path(root, digest) : spooled, folder, target_.stop)
                       : fail("containerd has another data folder");
    if (!written) {
      target_.job.reporter.debug(fmt::format("containerd unpacks layer {}: {}", digest, written.error().problem));
    }
    return written;
  };
}

Result<> BlobUploader::unpack(const ImageLayer& layer, const std::string& parent, const Reference& image) {
  Item& state = item("snapshot " + layer.chain_id);
  const std::scoped_lock lock(state.mutex);
  if (state.leased) return {};
  TRY(unpack_layer(*lease_, target_.job.config.settings.snapshotter, layer, parent,
                   {.write = own_writer(layer),
                    .store_blob = [&] { return add_layer(layer, image); },
                    .before_commit = std::bind_front(&UnsyncedLayers::add_snapshot, &target_.unsynced())}));
  state.leased = true;
  return {};
}

bool BlobUploader::has_room(std::uint64_t bytes) const {
  const auto space = disk_space(target_.spool_folder());
  const DiskEviction& eviction = target_.job.config.kubelet_limits.disk_eviction;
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
  for (const ImageLayer& layer : content.layers) TRY(add_layer(layer, image.reference));
  return {};
}

Result<bool> BlobUploader::unpack_layers(const NamedImage& image, const ImageContent& content) {
  // Streaming frees the spool's space, which the check below must see.
  if (!target_.shortcut()) TRY(store_layers(image, content));
  const std::uint64_t size = content.unpacked_size();
  const std::uint64_t in_flight = bytes_unpacking_ += size;
  const ScopeGuard ended([&] { bytes_unpacking_ -= size; });
  if (!target_.is_needed(image) && !has_room(in_flight)) {
    skip_unpacking("the free space would come too close to the kubelet's eviction threshold");
    return false;
  }
  std::string parent;
  for (const ImageLayer& layer : content.layers) {
    const Result<> unpacked = unpack(layer, std::exchange(parent, layer.chain_id), image.reference);
    if (!unpacked && unpacked.error().kind == ErrorKind::unsupported) {
      skip_unpacking(unpacked.error().problem);
      return false;
    }
    TRY(unpacked);
  }
  return true;
}

Result<> BlobUploader::add_image(const NamedImage& image, const ImageContent& content) {
  const bool unpacked = TRY(unpack_layers(image, content)) && !content.layers.empty();
  TRY(store_layers(image, content));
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
