#include "oci/tar_reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/clock.h"
#include "base/files.h"

namespace podstage {
namespace {

constexpr std::size_t piece_size = 256 * kib;  // Small enough to stay in the processor's cache.
constexpr std::int64_t tar_block = 512;
constexpr std::size_t longest_zstd_header = 18;

Failure damaged(std::string_view cause) {
  return fail(fmt::format("the archive is truncated or corrupt: {}", cause),
              "copy the file again, and compare its checksum with the original's");
}

// The file may be sound, so this must not be recorded against it.
Failure out_of_memory() {
  return fail(ErrorKind::system, "there is not enough memory to decompress the archive",
              "free some memory, or compress the archive with a smaller window");
}

// A frame, or the skippable one that pzstd writes first.
bool starts_like_zstd(std::string_view bytes) {
  return bytes.starts_with("\x28\xb5\x2f\xfd") || bytes.starts_with("\x50\x2a\x4d\x18");
}

TarEntry::Type type_of(archive_entry* entry) {
  if (archive_entry_hardlink(entry) != nullptr) return TarEntry::Type::hard_link;
  switch (archive_entry_filetype(entry)) {
    case AE_IFREG: return TarEntry::Type::file;
    case AE_IFDIR: return TarEntry::Type::directory;
    case AE_IFLNK: return TarEntry::Type::symlink;
    default: return TarEntry::Type::other;
  }
}

std::string or_empty(const char* text) { return text == nullptr ? "" : text; }

}  // namespace

bool starts_compressed(std::string_view head) {
  constexpr std::string_view marks[] = {"\x1f\x8b\x08", "\x04\x22\x4d\x18", "\x02\x21\x4c\x18", "BZh", "\3757zXZ"};
  return starts_like_zstd(head) || std::ranges::any_of(marks, [&](auto mark) { return head.starts_with(mark); });
}

// The file's bytes, less any zstd: libzstd is quicker on its own than through libarchive, and takes larger windows.
class TarReader::Input {
 public:
  Input(Fd file, std::stop_token stop) : file_(std::move(file)), stop_(std::move(stop)) {
    ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
    std::string magic(longest_zstd_header, '\0');
    if (::pread(file_.get(), magic.data(), magic.size(), 0) > 0 && starts_like_zstd(magic)) {
      zstd_.reset(ZSTD_createDCtx());
      if (!zstd_) throw std::bad_alloc();
      ZSTD_DCtx_setParameter(zstd_.get(), ZSTD_d_windowLogMax, ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
      plain_.resize(piece_size);
      const auto size = ZSTD_getFrameContentSize(magic.data(), magic.size());
      if (size > 0 && size < ZSTD_CONTENTSIZE_ERROR) stated_size_ = size;
    }
  }

  [[nodiscard]] bool is_zstd() const { return zstd_ != nullptr; }
  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] std::optional<std::uint64_t> stated_size() const { return stated_size_; }

  // Empty at the end.
  Result<std::string_view> next() {
    if (stop_.stop_requested()) return interrupted();
    if (!zstd_) return read_piece();
    ZSTD_outBuffer output{plain_.data(), plain_.size(), 0};
    while (output.pos == 0) {
      if (pending_.pos == pending_.size) {
        const std::string_view piece = TRY(read_piece());
        if (piece.empty() && frame_ended_) break;
        pending_ = {piece.data(), piece.size(), 0};
      }
      const std::size_t outcome = ZSTD_decompressStream(zstd_.get(), &output, &pending_);
      if (ZSTD_getErrorCode(outcome) == ZSTD_error_memory_allocation) return out_of_memory();
      if (ZSTD_isError(outcome) != 0) return damaged(fmt::format("zstd: {}", ZSTD_getErrorName(outcome)));
      frame_ended_ = outcome == 0;
      if (pending_.size == 0 && output.pos == 0 && !frame_ended_) return damaged("the zstd data ends too early");
    }
    return std::string_view(plain_.data(), output.pos);
  }

  // Returns how much it skipped. The last byte is left to be read, so that a file which ends early is noticed.
  std::int64_t skip(std::int64_t count) {
    if (zstd_ || count < 2) return 0;
    position_ += static_cast<std::uint64_t>(count - 1);
    return count - 1;
  }

 private:
  Result<std::string_view> read_piece() {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::pread(file_.get(), raw_.data(), raw_.size(), static_cast<off_t>(position_)));
    if (count < 0) return os_failure(errno, "read the archive");
    position_ += static_cast<std::uint64_t>(count);
    return std::string_view(raw_.data(), static_cast<std::size_t>(count));
  }

  Fd file_;
  std::stop_token stop_;
  std::uint64_t position_ = 0;
  std::optional<std::uint64_t> stated_size_;
  std::string raw_ = std::string(piece_size, '\0');
  Handle<ZSTD_DCtx, ZSTD_freeDCtx> zstd_;
  ZSTD_inBuffer pending_{};
  bool frame_ended_ = false;
  std::string plain_;
};

struct TarReader::State {
  Input input;
  std::optional<Error> input_error;
  Handle<archive, archive_read_free> tar{archive_read_new()};
  std::uint64_t entry_size = 0;
  std::uint64_t entry_position = 0;

  [[nodiscard]] Failure failure() const {
    if (input_error) return fail(*input_error);
    if (archive_errno(tar.get()) == ENOMEM) return out_of_memory();
    const std::string cause = or_empty(archive_error_string(tar.get()));
    return damaged(cause.empty() ? "its data cannot be read" : cause);
  }

  static la_ssize_t on_read(archive* /*tar*/, void* self, const void** data) {
    auto& state = *static_cast<State*>(self);
    const auto piece = state.input.next();
    if (!piece) {
      state.input_error = piece.error();
      return ARCHIVE_FATAL;
    }
    *data = piece->data();
    return static_cast<la_ssize_t>(piece->size());
  }

  static la_int64_t on_skip(archive* /*tar*/, void* self, la_int64_t count) {
    return static_cast<State*>(self)->input.skip(count);
  }

  // libarchive takes a file that is cut between two entries for a whole one, and stops before zstd's checksum.
  Result<> check_end() {
    if (archive_filter_bytes(tar.get(), 0) - archive_read_header_position(tar.get()) < tar_block) {
      return damaged("it ends without tar's end mark");
    }
    while (input.is_zstd() && !TRY(input.next()).empty()) {
    }
    return {};
  }
};

TarReader::TarReader(std::unique_ptr<State> state) : state_(std::move(state)) {}
TarReader::TarReader(TarReader&&) noexcept = default;
TarReader& TarReader::operator=(TarReader&&) noexcept = default;
TarReader::~TarReader() = default;

Result<TarReader> TarReader::open(const fs::path& path, const std::stop_token& stop) {
  Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file) return os_failure(errno, "read the archive");
  auto state = std::make_unique<State>(State{.input = Input(std::move(file), stop)});
  archive* tar = state->tar.get();
  archive_read_support_format_tar(tar);
  archive_read_support_filter_gzip(tar);
  archive_read_support_filter_lz4(tar);
  archive_read_support_filter_bzip2(tar);
  archive_read_support_filter_xz(tar);
  if (archive_read_open2(tar, state.get(), nullptr, State::on_read, State::on_skip, nullptr) != ARCHIVE_OK) {
    return state->failure();
  }
  return TarReader(std::move(state));
}

Result<std::optional<TarEntry>> TarReader::next() {
  archive_entry* entry = nullptr;
  const int outcome = archive_read_next_header(state_->tar.get(), &entry);
  if (outcome == ARCHIVE_EOF) {
    TRY(state_->check_end());
    return std::optional<TarEntry>{};
  }
  // A warning is about a name's character set.
  if (outcome != ARCHIVE_OK && outcome != ARCHIVE_WARN) return state_->failure();
  const TarEntry::Type type = type_of(entry);
  state_->entry_size = static_cast<std::uint64_t>(std::max<la_int64_t>(archive_entry_size(entry), 0));
  state_->entry_position = 0;
  const char* target = type == TarEntry::Type::hard_link ? archive_entry_hardlink(entry) : archive_entry_symlink(entry);
  return std::optional{TarEntry{
      .name = or_empty(archive_entry_pathname(entry)),
      .type = type,
      .size = state_->entry_size,
      .link_target = or_empty(target),
      .mode = archive_entry_perm(entry),
      .user = static_cast<uid_t>(archive_entry_uid(entry)),
      .group = static_cast<gid_t>(archive_entry_gid(entry)),
      .modified = {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)},
      .has_extras = outcome == ARCHIVE_WARN || archive_entry_xattr_count(entry) > 0 ||
                    archive_entry_sparse_count(entry) > 0 || archive_entry_mtime(entry) < 0,
  }};
}

Result<std::string_view> TarReader::read() {
  if (state_->entry_position >= state_->entry_size) return std::string_view{};
  const void* data = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  const int outcome = archive_read_data_block(state_->tar.get(), &data, &size, &offset);
  if (outcome != ARCHIVE_OK && outcome != ARCHIVE_EOF) return state_->failure();
  if (size == 0 || static_cast<std::uint64_t>(offset) != state_->entry_position) {
    return fail("the archive holds a sparse file", "pack it again without tar's --sparse");
  }
  state_->entry_position += size;
  return std::string_view(static_cast<const char*>(data), size);
}

Result<std::string> TarReader::read_all() {
  std::string content;
  for (auto piece = TRY(read()); !piece.empty(); piece = TRY(read())) content += piece;
  return content;
}

bool TarReader::is_compressed() const { return state_->input.is_zstd() || archive_filter_count(state_->tar.get()) > 1; }

std::optional<std::uint64_t> TarReader::stated_size() const { return state_->input.stated_size(); }

std::uint64_t TarReader::position() const { return state_->input.position(); }

}  // namespace podstage
