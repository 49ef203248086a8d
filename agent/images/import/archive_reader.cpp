#include "images/import/archive_reader.h"

#include "base/files.h"
#include "base/text.h"

namespace podstage {
namespace {

// Up to this size, a blob is hashed in memory.
constexpr std::uint64_t small_blob = 64 * kib;

Result<> require_promised(const TarEntry& entry, const std::string& digest) {
  const std::string promised = promised_digest(entry.name);
  if (promised.empty() || promised == digest) return {};
  return fail(fmt::format("the archive is corrupt: {} has the wrong digest, {}", entry.name, digest),
              "copy the file again, and compare its checksum with the original's");
}

}  // namespace

void ArchiveReader::read(TarReader& reader, ProgressMeter& progress, std::uint64_t file_size,
                         const std::stop_token& stop) {
  stop_ = stop;
  show_progress_ = [&, file_size] { progress.show(reader.position(), file_size); };
  if (const Result<> whole = read_members(reader); !whole) hooks_.on_failure(whole.error());
  runtime_hasher_.wait();
  hashers_.wait();
}

Result<> ArchiveReader::read_members(TarReader& reader) {
  while (const auto entry = TRY(reader.next())) {
    std::unique_lock lock(mutex_);
    const bool taken = TRY(index_.take(*entry, reader));
    std::ranges::for_each(index_.take_finished(), hooks_.on_image);
    lock.unlock();
    if (!taken) TRY(read_blob(*entry, reader));
    show_progress_();
  }
  return {};
}

Result<> ArchiveReader::read_blob(const TarEntry& entry, TarReader& reader) {
  std::string head;
  while (head.size() < std::min(entry.size, small_blob)) head += TRY(reader.read());
  const bool compressed = starts_compressed(head);
  if (head.size() == entry.size && entry.size <= small_blob) {
    return arrived(entry, TRY(spool_.keep_bytes(head)), compressed);
  }
  if (const std::string digest = promised_digest(entry.name); TRY(reuse(digest, entry.size, head))) {
    return arrived(entry, digest, compressed);
  }
  const std::shared_ptr<GrowingFile> file = TRY(spool_.create(entry.size));
  const auto hash = [=, this] {
    if (const Result<> sound = verify(entry, *file, compressed); !sound) hooks_.on_failure(sound.error());
  };
  const Urgency urgency = urgency_of(entry);
  (urgency == Urgency::runtime ? runtime_hasher_ : hashers_).add(hash, static_cast<int>(urgency));
  for (std::string_view piece = head; !piece.empty(); piece = TRY(reader.read())) {
    TRY(file->append(piece));
    show_progress_();
  }
  return {};
}

// A blob that containerd has is neither written nor hashed again.
Result<bool> ArchiveReader::reuse(const std::string& digest, std::uint64_t size, std::string_view head) {
  if (digest.empty()) return false;
  if (spool_.borrow(digest, size)) return true;
  const bool is_document = trim(head).starts_with('{');  // JSON is read from the spool.
  if (is_document || !TRY(hooks_.is_stored(digest, size))) return false;
  spool_.keep({.digest = digest, .size = size});
  return true;
}

Urgency ArchiveReader::urgency_of(const TarEntry& entry) {
  const std::scoped_lock lock(mutex_);
  Urgency urgency = Urgency::other;
  for (const Reference& user : index_.users_of(entry)) urgency = std::min(urgency, hooks_.urgency(user));
  return urgency;
}

Result<> ArchiveReader::verify(const TarEntry& entry, GrowingFile& file, bool compressed) {
  const BlobFile blob = TRY(file.hash(stop_));
  spool_.keep(blob);
  if (urgency_of(entry) != Urgency::needed) spool_.write_back_later(blob.digest);
  return arrived(entry, blob.digest, compressed);
}

Result<> ArchiveReader::arrived(const TarEntry& entry, const std::string& digest, bool compressed) {
  TRY(require_promised(entry, digest));
  const std::scoped_lock lock(mutex_);
  index_.add_blob(entry, digest, compressed);
  std::ranges::for_each(index_.take_finished(), hooks_.on_image);
  for (const Reference& user : index_.users_of(entry)) {
    if (hooks_.urgency(user) != Urgency::runtime) continue;
    if (const auto layers = index_.layers_of(user)) hooks_.on_runtime_layers(*layers);
  }
  return {};
}

}  // namespace podstage
