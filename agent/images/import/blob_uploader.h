#pragma once

#include "images/import/spool.h"
#include "images/import/target.h"
#include "peers/containerd/snapshots.h"

namespace podstage {

// Moves images from a spool into containerd, under one lease, and has them unpacked. It makes no records.
// Any thread may ask for any image at any time; work that images share is done once.
class BlobUploader {
 public:
  BlobUploader(ImportTarget& target, Spool& spool, std::unique_ptr<Lease> lease)
      : target_(target), spool_(spool), lease_(std::move(lease)) {}

  // Whether containerd has the blob. If so, it stays.
  [[nodiscard]] Result<bool> hold(const std::string& digest, std::uint64_t size);
  // Stores this platform's layers.
  [[nodiscard]] Result<> store_layers(const NamedImage& image, const ImageContent& content);
  // It may leave their blobs unstored. False if it has left the unpacking to containerd.
  [[nodiscard]] Result<bool> unpack_layers(const NamedImage& image, const ImageContent& content);
  // Unpacks the layers, and stores all the image's blobs.
  [[nodiscard]] Result<> add_image(const NamedImage& image, const ImageContent& content);
  // Whether that much more leaves the free space clear of the kubelet's eviction threshold.
  [[nodiscard]] bool has_room(std::uint64_t bytes) const;
  // Has containerd collect, at the end, whatever no record refers to.
  void abandon() { lease_->collect_at_end(); }

  [[nodiscard]] std::uint64_t bytes_written() const { return bytes_written_; }
  // Why some images were left for containerd to unpack on first use.
  [[nodiscard]] std::optional<std::string> why_not_unpacked() const;

 private:
  // A blob or a snapshot, on which one thread works at a time.
  struct Item {
    std::mutex mutex;
    bool leased = false;
  };

  Item& item(const std::string& key);
  Result<> add_blob(const Descriptor& blob, Labels labels, const Reference& image);
  Result<> add_layer(const ImageLayer& layer, const Reference& image);
  LayerWriter own_writer(const ImageLayer& layer);
  Result<> unpack(const ImageLayer& layer, const std::string& parent, const Reference& image);
  void skip_unpacking(std::string cause);

  ImportTarget& target_;
  Spool& spool_;
  std::unique_ptr<Lease> lease_;
  std::atomic<std::uint64_t> bytes_written_ = 0;
  std::atomic<std::uint64_t> bytes_unpacking_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, Item> items_;
  std::optional<std::string> why_not_unpacked_;
};

}  // namespace podstage
