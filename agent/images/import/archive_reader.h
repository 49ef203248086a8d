#pragma once

#include "base/thread_pool.h"
#include "images/import/progress.h"
#include "images/import/spool.h"
#include "oci/archive.h"

namespace podstage {

// Who waits for a blob. The earlier, the sooner it is hashed.
enum class Urgency { runtime, needed, other };

// Reads one archive into a spool, and tells of each image as soon as it is whole and verified.
// The caller's thread decompresses, and others hash what it wrote.
class ArchiveReader {
 public:
  // For any thread; one call at a time, but for `is_stored`.
  struct Hooks {
    std::function<Urgency(const Reference& image)> urgency;
    // Whether containerd has the layer, and will keep it.
    std::function<Result<bool>(const std::string& digest, std::uint64_t size)> is_stored;
    // The runtime's layers, which may come long before its config.
    std::function<void(const Strings& digests)> on_runtime_layers;
    // Only of an archive with a manifest.json, and never final, as index.json may still come.
    std::function<void(NamedImage image)> on_image;
    // Must have the `stop` of read() requested.
    std::function<void(const Error& failure)> on_failure;
  };

  ArchiveReader(Spool& spool, Hooks hooks) : spool_(spool), hooks_(std::move(hooks)) {}

  // Returns when all is hashed, or after a failure.
  void read(TarReader& reader, ProgressMeter& progress, std::uint64_t file_size, const std::stop_token& stop);
  // Valid once read() has returned.
  [[nodiscard]] const ArchiveIndex& index() const { return index_; }

 private:
  Result<> read_members(TarReader& reader);
  Result<> read_blob(const TarEntry& entry, TarReader& reader);
  Result<bool> reuse(const std::string& digest, std::uint64_t size, std::string_view head);
  Result<> verify(const TarEntry& entry, GrowingFile& file, bool compressed);
  Result<> arrived(const TarEntry& entry, const std::string& digest, bool compressed);
  Urgency urgency_of(const TarEntry& entry);

  Spool& spool_;
  Hooks hooks_;
  std::stop_token stop_;
  std::function<void()> show_progress_;
  std::mutex mutex_;
  ArchiveIndex index_;
  // Hashing could take every core, while the runtime waits for the reader to get to its config.
  ThreadPool hashers_{parallel_jobs(), ThreadPool::Priority::low};
  ThreadPool runtime_hasher_{1};
};

}  // namespace podstage
