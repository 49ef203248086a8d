#pragma once

#include "oci/image.h"
#include "peers/containerd/lease.h"

// containerd's blobs.
namespace podstage {

struct StoredBlob {
  std::uint64_t size = 0;
  Labels labels;
};
using StoredBlobs = std::map<std::string, StoredBlob>;  // By digest.

// Whether the tests have run on this version. How it keeps its files is no part of containerd's API.
[[nodiscard]] bool has_known_layout(const Containerd& containerd);
// Where containerd keeps a blob's data.
[[nodiscard]] fs::path blob_path(const fs::path& containerd_root, const std::string& digest);

[[nodiscard]] Result<StoredBlobs> list_blobs(const Containerd& containerd);
[[nodiscard]] Result<std::optional<StoredBlob>> find_blob(const Containerd& containerd, const std::string& digest);
// How many bytes have come of each blob that is not whole yet, by digest.
[[nodiscard]] Result<std::map<std::string, std::uint64_t>> list_downloads(const Containerd& containerd);
// Its other labels stay.
[[nodiscard]] Result<> label_blob(const Containerd& containerd, const std::string& digest, const Labels& labels);

// A file whose content is known to have this digest.
struct BlobFile {
  fs::path path;
  std::string digest;
  std::uint64_t size = 0;
};

// Of a file that is placed. containerd syncs what is streamed.
enum class Sync { first, by_caller };
enum class Ingested { was_there, placed, streamed };

// Makes the file a blob in the lease. Given containerd's root, it links the file into the content store and sends no
// data; containerd does not hash such a blob. Whenever containerd does not take the link, the data is streamed.
// Not for two threads with one digest.
[[nodiscard]] Result<Ingested> ingest_blob(const Lease& lease, const BlobFile& file, const Labels& labels,
                                           const std::optional<fs::path>& containerd_root, Sync sync);
// Has containerd forget the blob.
[[nodiscard]] Result<> remove_blob(const Containerd& containerd, const std::string& digest);

}  // namespace podstage
