#include "snapshots/stream.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <future>

#include "base/clock.h"
#include "base/durable.h"
#include "base/files.h"

namespace podstage {
namespace {

constexpr std::size_t digest_size = 32;

Failure zip_failure(archive* zip, const fs::path& path) {
  const char* reason = archive_error_string(zip);
  return fail_at({path},
                 fmt::format("the zip file is damaged or cut off: {}", reason != nullptr ? reason : "it is empty"),
                 "copy it again, or use another snapshot");
}

Result<> read_zip_entry(const Fd& file, const fs::path& path, const ByteSink& sink) {
  const Handle<archive, archive_read_free> zip(archive_read_new());
  archive_read_support_format_zip(zip.get());
  archive_entry* entry = nullptr;
  if (archive_read_open_fd(zip.get(), file.get(), mib) != ARCHIVE_OK) return zip_failure(zip.get(), path);
  // A warning is about the spelling of the entry's name.
  if (const int found = archive_read_next_header(zip.get(), &entry); found != ARCHIVE_OK && found != ARCHIVE_WARN)
    return zip_failure(zip.get(), path);
  std::string piece(mib, '\0');
  while (const ssize_t count = archive_read_data(zip.get(), piece.data(), piece.size())) {
    if (count < 0) return zip_failure(zip.get(), path);
    TRY(sink(std::string_view(piece).substr(0, count)));
  }
  return {};
}

}  // namespace

Result<std::string> read_verified(const ByteSource& snapshot, const ByteSink& sink) {
  Sha256 hash;
  std::string held_back;
  const auto pass_on = [&](std::string_view bytes) {
    hash.update(bytes);
    return sink(bytes);
  };
  TRY(snapshot([&](std::string_view piece) -> Result<> {
    const std::size_t known = held_back.size() + piece.size();
    const std::size_t data = known - std::min(known, digest_size);
    const std::size_t earlier = std::min(data, held_back.size());
    TRY(pass_on(std::string_view(held_back).substr(0, earlier)));
    held_back.erase(0, earlier).append(piece.substr(data - earlier));
    return pass_on(piece.substr(0, data - earlier));
  }));
  if (hash.finish() == to_hex(held_back)) return held_back;
  return fail("this is not a whole etcd snapshot: its checksum does not match", "copy it again, or use another one");
}

ByteSource read_ahead(ByteSource source) {
  return [source = std::move(source)](const ByteSink& sink) -> Result<> {
    std::string filled;
    std::string handed;
    std::future<Result<>> taken;
    const auto hand_over = [&]() -> Result<> {
      if (taken.valid()) TRY(taken.get());
      handed.swap(filled);
      filled.clear();
      taken = std::async(std::launch::async, [&] { return sink(handed); });
      return {};
    };
    TRY(source([&](std::string_view piece) { return filled.append(piece).size() < mib ? Result<>{} : hand_over(); }));
    TRY(hand_over());
    return taken.get();
  };
}

Result<> write_stream(const fs::path& path, const ByteSource& source, const std::stop_token& stop) {
  TRY(remove_path(path));
  const Fd file = TRY(open_file(path, O_WRONLY | O_CREAT | O_EXCL));
  // One large sync at the end would hold up those of etcd, which may be on the same disk.
  std::size_t unwritten = 0;
  TRY(source([&](std::string_view piece) -> Result<> {
    if (stop.stop_requested()) return interrupted();
    TRY(write_all(file.get(), piece, path));
    unwritten += piece.size();
    if (unwritten < 8 * mib) return {};
    start_writeback(file);
    unwritten = 0;
    return {};
  }));
  return ::fsync(file.get()) == 0 ? Result<>{} : path_failure("sync", path);
}

ByteSource unzipped(const fs::path& path) {
  return [path](const ByteSink& sink) -> Result<> {
    const Fd file = TRY(open_file(path, O_RDONLY));
    std::string start(2, '\0');
    const bool is_zip = ::pread(file.get(), start.data(), start.size(), 0) > 0 && start == "PK";
    return is_zip ? read_zip_entry(file, path, sink) : read_pieces(file, path, sink);
  };
}

ByteSource zipped(const fs::path& path, const std::string& entry) {
  return [path, entry](const ByteSink& sink) -> Result<> {
    const Fd file = TRY(open_file(path, O_RDONLY));
    const Handle<archive_entry, archive_entry_free> header(archive_entry_new());
    const struct stat status = stat_path(path).value();
    archive_entry_copy_stat(header.get(), &status);
    archive_entry_set_pathname(header.get(), entry.c_str());

    struct Output {
      const ByteSink& sink;
      Result<> taken;
    } output{sink};
    const auto emit = [](archive* /*zip*/, void* data, const void* bytes, std::size_t count) -> ssize_t {
      Output& out = *static_cast<Output*>(data);
      if (out.taken) out.taken = out.sink({static_cast<const char*>(bytes), count});
      return out.taken ? static_cast<ssize_t>(count) : -1;
    };
    const Handle<archive, archive_write_free> zip(archive_write_new());
    const auto checked = [&](ssize_t code) {
      return code >= 0 || !output.taken ? output.taken : fail(ErrorKind::system, "cannot compress the snapshot");
    };
    archive_write_set_format_zip(zip.get());
    archive_write_set_bytes_in_last_block(zip.get(), 1);
    TRY(checked(archive_write_open(zip.get(), &output, nullptr, emit, nullptr)));
    TRY(checked(archive_write_header(zip.get(), header.get())));
    TRY(read_pieces(file, path, [&](std::string_view piece) {
      return checked(archive_write_data(zip.get(), piece.data(), piece.size()));
    }));
    return checked(archive_write_close(zip.get()));
  };
}

}  // namespace podstage
