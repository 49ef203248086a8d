#pragma once

#include <optional>

#include "peers/s3/bucket.h"
#include "snapshots/snapshot.h"

namespace podstage {

// The snapshots in S3, which all servers share.
class SnapshotBucket {
 public:
  // Empty without etcd-s3. It reads the Secret that etcd-s3-config-secret names.
  [[nodiscard]] static Result<std::optional<SnapshotBucket>> open(const SnapshotSite& site);

  [[nodiscard]] const S3Bucket& objects() const { return bucket_; }
  // The one that was uploaded first comes first.
  [[nodiscard]] Result<Snapshots> list() const;
  [[nodiscard]] Result<Snapshot> upload(const SnapshotSite& site, Snapshot local) const;
  [[nodiscard]] Result<> remove(const std::string& name) const;

  struct Notes {
    std::string node;
    std::string token_hash;
    std::string metadata;  // JSON, or empty.
  };
  [[nodiscard]] Result<Notes> notes_on(const std::string& name) const;

 private:
  explicit SnapshotBucket(S3Bucket bucket) : bucket_(std::move(bucket)) {}

  S3Bucket bucket_;
};

}  // namespace podstage
