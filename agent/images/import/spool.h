#pragma once

#include "base/clock.h"
#include "base/handle.h"
#include "peers/containerd/content.h"

namespace podstage {

// A file that one thread writes while another hashes it.
class GrowingFile {
 public:
  GrowingFile(fs::path path, std::uint64_t size, Fd output, bool lasting)
      : path_(std::move(path)), size_(size), output_(std::move(output)), lasting_(lasting) {}

  [[nodiscard]] Result<> append(std::string_view bytes);
  // Returns when the file is whole.
  [[nodiscard]] Result<BlobFile> hash(const std::stop_token& stop);

 private:
  fs::path path_;
  std::uint64_t size_;
  Fd output_;
  bool lasting_;
  std::uint64_t flushed_ = 0;
  std::mutex mutex_;
  std::condition_variable_any grown_;
  std::uint64_t written_ = 0;
};

// The blobs of one archive, between being read and being in containerd. The folder goes with the object.
// For any thread.
class Spool {
 public:
  // With containerd's root, the files will become containerd's own, so they take no extra space.
  Spool(fs::path folder, std::optional<fs::path> containerd_root)
      : folder_(std::move(folder)), containerd_root_(std::move(containerd_root)) {}
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  // Fails if it would not fit.
  [[nodiscard]] Result<std::shared_ptr<GrowingFile>> create(std::uint64_t size);
  // Without a path, it is a layer that containerd holds already.
  void keep(const BlobFile& blob);
  // Returns the digest.
  [[nodiscard]] Result<std::string> keep_bytes(std::string_view bytes);
  // Takes the blob from containerd's own files, if it is there; that works even before containerd runs.
  [[nodiscard]] bool borrow(const std::string& digest, std::uint64_t size);

  [[nodiscard]] std::optional<BlobFile> find(const std::string& digest) const;
  [[nodiscard]] BlobSource source() const;
  // Frees the space of a layer that containerd has taken.
  void drop_file(const std::string& digest);

 private:
  [[nodiscard]] fs::path new_path();

  fs::path folder_;
  std::optional<fs::path> containerd_root_;
  mutable std::mutex mutex_;
  std::size_t files_ = 0;
  std::map<std::string, BlobFile> blobs_;
};

}  // namespace podstage
