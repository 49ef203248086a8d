#pragma once

#include <atomic>
#include <future>

#include "base/clock.h"
#include "base/handle.h"
#include "base/thread_pool.h"
#include "peers/containerd/content.h"

namespace podstage {

// A file that one thread writes while another hashes it.
class GrowingFile {
 public:
  GrowingFile(fs::path path, std::uint64_t size, Fd output)
      : path_(std::move(path)), size_(size), output_(std::move(output)) {}

  [[nodiscard]] Result<> append(std::string_view bytes);
  // Returns when the file is whole.
  [[nodiscard]] Result<BlobFile> hash(const std::stop_token& stop);

 private:
  fs::path path_;
  std::uint64_t size_;
  Fd output_;
  std::mutex mutex_;
  std::condition_variable_any grown_;
  std::uint64_t written_ = 0;
};

// The blobs of one archive, between being read and being in containerd. The folder goes with the object.
// For any thread.
class Spool {
 public:
  // With containerd's root, the files will become containerd's own, so they take no extra space.
  Spool(fs::path folder, std::optional<fs::path> containerd_root, std::stop_token stop)
      : folder_(std::move(folder)), containerd_root_(std::move(containerd_root)), stop_(std::move(stop)) {
    disk_.pause();
  }
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  // Fails if it would not fit.
  [[nodiscard]] Result<std::shared_ptr<GrowingFile>> create(std::uint64_t size);
  // Without a path, it is a layer that containerd holds already.
  void keep(const BlobFile& blob);
  // Returns the digest. The bytes become a file only when one is asked for, as most small members are no blobs.
  [[nodiscard]] Result<std::string> keep_bytes(std::string_view bytes);
  // Takes the blob from containerd's own files, if it is there; that works even before containerd runs.
  [[nodiscard]] bool borrow(const std::string& digest, std::uint64_t size);

  // That many bytes of the files that will become containerd's go to the disk early, and gently.
  void plan_write_back(std::uint64_t bytes);
  void write_back_later(const std::string& digest);
  // Until then none begins, so that the runtime has the disk to itself.
  void begin_write_back() { disk_.resume(); }
  // False if the blob is not among those.
  [[nodiscard]] Result<bool> await_write_back(const std::string& digest) const;

  [[nodiscard]] Result<BlobFile> file_of(const std::string& digest);
  [[nodiscard]] BlobSource source() const;
  // Frees the space of a layer that containerd has taken.
  void drop_file(const std::string& digest);

 private:
  struct Blob : BlobFile {
    std::optional<std::string> bytes;  // While it has no file.
    std::shared_future<Result<>> written_back;
  };

  [[nodiscard]] fs::path new_path() { return folder_ / std::to_string(++files_); }
  [[nodiscard]] std::optional<Blob> find(const std::string& digest) const;

  fs::path folder_;
  std::optional<fs::path> containerd_root_;
  std::stop_token stop_;
  std::atomic<std::size_t> files_ = 0;
  mutable std::mutex mutex_;
  std::size_t bytes_in_memory_ = 0;
  std::uint64_t bytes_to_write_back_ = 0;
  std::map<std::string, Blob> blobs_;
  ThreadPool disk_{1};
};

}  // namespace podstage
