#include "images/import/spool.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "base/durable.h"
#include "base/files.h"
#include "images/import/space.h"

namespace podstage {

Result<> GrowingFile::append(std::string_view bytes) {
  TRY(write_all(output_.get(), bytes, path_));
  const std::uint64_t written = written_ + bytes.size();
  if (written == size_) output_ = {};
  const std::scoped_lock lock(mutex_);
  written_ = written;
  grown_.notify_one();
  return {};
}

Result<BlobFile> GrowingFile::hash(const std::stop_token& stop) {
  const Fd input = TRY(open_file(path_, O_RDONLY));
  std::string piece(128 * kib, '\0');
  Sha256 sum;
  for (std::uint64_t hashed = 0; hashed < size_;) {
    std::unique_lock lock(mutex_);
    grown_.wait(lock, stop, [&] { return written_ > hashed; });
    const std::uint64_t ready = std::min<std::uint64_t>(written_ - hashed, piece.size());
    lock.unlock();
    if (stop.stop_requested()) return interrupted();
    const ssize_t count = TEMP_FAILURE_RETRY(::read(input.get(), piece.data(), ready));
    if (count <= 0) return os_failure(count < 0 ? errno : EIO, fmt::format("read {}", path_));
    sum.update({piece.data(), static_cast<std::size_t>(count)});
    hashed += static_cast<std::uint64_t>(count);
  }
  return BlobFile{path_, "sha256:" + sum.finish(), size_};
}

Spool::~Spool() {
  std::error_code left_to_the_next_pass;
  fs::remove_all(folder_, left_to_the_next_pass);
}

Result<std::shared_ptr<GrowingFile>> Spool::create(std::uint64_t size) {
  TRY(require_room(folder_.parent_path(), size));
  const fs::path path = new_path();
  Fd output = TRY(open_file(path, O_WRONLY | O_CREAT | O_EXCL));
  return std::make_shared<GrowingFile>(path, size, std::move(output));
}

void Spool::keep(const BlobFile& blob) {
  const std::scoped_lock lock(mutex_);
  if (!blobs_.emplace(blob.digest, Blob{blob}).second && !blob.path.empty()) ::unlink(blob.path.c_str());
}

Result<std::string> Spool::keep_bytes(std::string_view bytes) {
  constexpr std::size_t most_in_memory = 32 * mib;
  std::string digest = digest_of(bytes);
  std::unique_lock lock(mutex_);
  if (!blobs_.emplace(digest, Blob{{.digest = digest, .size = bytes.size()}, std::string(bytes)}).second) return digest;
  const bool fits = (bytes_in_memory_ += bytes.size()) <= most_in_memory;
  lock.unlock();
  if (!fits) TRY(file_of(digest));
  return digest;
}

void Spool::plan_write_back(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  bytes_to_write_back_ = containerd_root_ ? bytes : 0;
}

void Spool::write_back_later(const std::string& digest) {
  const std::scoped_lock lock(mutex_);
  Blob& blob = blobs_.at(digest);
  if (bytes_to_write_back_ == 0 || blob.path.empty() || blob.written_back.valid()) return;
  bytes_to_write_back_ -= std::min(bytes_to_write_back_, blob.size);
  // Deferred, so it runs once, on the first thread that waits.
  blob.written_back = std::async(std::launch::deferred, write_back, blob.path, stop_);
  disk_.add([written = blob.written_back] { written.wait(); });
}

Result<bool> Spool::await_write_back(const std::string& digest) const {
  const auto written = find(digest).value_or(Blob{}).written_back;
  if (written.valid()) TRY(Result<>(written.get()));
  return written.valid();
}

Result<BlobFile> Spool::file_of(const std::string& digest) {
  const std::scoped_lock lock(mutex_);
  Blob& blob = blobs_.at(digest);
  if (blob.bytes) {
    blob.path = new_path();
    const Fd output = TRY(open_file(blob.path, O_WRONLY | O_CREAT | O_EXCL));
    TRY(write_all(output.get(), *blob.bytes, blob.path));
    bytes_in_memory_ -= blob.size;
    blob.bytes.reset();
  }
  return BlobFile{blob};
}

bool Spool::borrow(const std::string& digest, std::uint64_t size) {
  if (!containerd_root_) return false;
  const fs::path stored = blob_path(*containerd_root_, digest);
  const auto status = stat_path(stored);
  if (!status || std::cmp_not_equal(status->st_size, size)) return false;
  // With a link of our own, containerd's collector cannot take it away meanwhile.
  const fs::path path = new_path();
  if (::link(stored.c_str(), path.c_str()) != 0) return false;
  keep({path, digest, size});
  return true;
}

std::optional<Spool::Blob> Spool::find(const std::string& digest) const {
  const std::scoped_lock lock(mutex_);
  const auto found = blobs_.find(digest);
  return found == blobs_.end() ? std::nullopt : std::optional{found->second};
}

BlobSource Spool::source() const {
  return {.size_of =
              [this](const std::string& digest) {
                const auto blob = find(digest);
                return blob ? std::optional{blob->size} : std::nullopt;
              },
          .read =
              [this](const Descriptor& document) {
                const Blob blob = find(document.digest).value_or(Blob{});
                return blob.bytes ? Result<std::string>(*blob.bytes) : read_file(blob.path, largest_document);
              }};
}

void Spool::drop_file(const std::string& digest) {
  std::unique_lock lock(mutex_);
  const fs::path path = std::exchange(blobs_.at(digest).path, {});
  lock.unlock();
  if (!path.empty()) ::unlink(path.c_str());
}

}  // namespace podstage
