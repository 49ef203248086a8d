#include "images/runtime/extract.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <zlib.h>

#include <algorithm>

#include "base/clock.h"
#include "base/durable.h"
#include "base/files.h"

namespace podstage {
namespace {

constexpr std::size_t most_runtime_entries = 100'000;
constexpr std::size_t extract_block = 256 * kib;  // Stays in the processor's cache from the read to the sum.
constexpr std::string_view whiteout_prefix = ".wh.";
constexpr std::string_view opaque_whiteout = ".wh..wh..opq";

// It only has to show later damage, as the layers are verified. SHA-256 would add a second to a cold start.
class Checksum {
 public:
  void update(std::string_view bytes) {
    sum_ = ::crc32_z(sum_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    size_ += bytes.size();
  }
  [[nodiscard]] std::string text() const { return fmt::format("{} bytes, crc32 {:08x}", size_, sum_); }

 private:
  uLong sum_ = 0;
  std::uint64_t size_ = 0;
};

// Without "./" or a leading slash.
Result<fs::path> confined(const char* name) {
  fs::path path = fs::path(name ? name : "").relative_path().lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  if (!path.empty() && *path.begin() == "..") return fail(fmt::format("{:?} leads out of the image", name));
  return path;
}

bool belongs_to_runtime(const fs::path& path) {
  return !path.empty() && (*path.begin() == "bin" || *path.begin() == "charts");
}

Failure damaged(archive* reader) {
  const char* reason = archive_error_string(reader);
  return fail(fmt::format("not a whole tar file: {}", reason ? reason : "unknown cause"));
}

// Every name in the folder is in `entries_`, and a name is made only below folders. So no call follows a link.
class Extraction {
 public:
  Extraction(fs::path folder, std::stop_token stop) : folder_(std::move(folder)), stop_(std::move(stop)) {}

  Result<> apply(const fs::path& layer) {
    ++layer_;
    const Fd file = TRY(open_file(layer, O_RDONLY));
    const Handle<archive, archive_read_free> reader{archive_read_new()};
    // Not "all", which includes filters that run other programs.
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_zstd, archive_read_support_filter_bzip2,
          archive_read_support_filter_xz, archive_read_support_filter_lz4, archive_read_support_format_tar,
          archive_read_support_format_empty}) {
      support(reader.get());
    }
    if (archive_read_open_fd(reader.get(), file.get(), extract_block) != ARCHIVE_OK) return damaged(reader.get());
    while (!stop_.stop_requested()) {
      archive_entry* header = nullptr;
      const int code = archive_read_next_header(reader.get(), &header);
      if (code == ARCHIVE_EOF) return {};
      // The warning is about names that are not ASCII, which arrive as they are.
      if (code != ARCHIVE_OK && code != ARCHIVE_WARN) return damaged(reader.get());
      TRY(take(reader.get(), header));
    }
    return interrupted();
  }

  Result<Fingerprints> finish() {
    Fingerprints fingerprints;
    for (const auto& [path, entry] : entries_) {
      if (stop_.stop_requested()) return interrupted();
      if (entry.type != AE_IFDIR) fingerprints.emplace(path, entry.fingerprint);
      if (entry.type == AE_IFLNK) continue;
      const Fd file = TRY(open_file(folder_ / path, O_RDONLY));
      if (::fsync(file.get()) != 0) return path_failure("write", folder_ / path);
    }
    return fingerprints;
  }

 private:
  struct Entry {
    mode_t type = 0;
    int layer = 0;  // The last one that made it, or anything below it.
    std::string fingerprint;
  };

  Result<> take(archive* reader, archive_entry* header) {
    const fs::path path = TRY(confined(archive_entry_pathname(header)));
    const std::string name = path.filename();
    if (name == opaque_whiteout) return remove_below(path.parent_path(), layer_);
    if (name.starts_with(whiteout_prefix)) {
      return remove(path.parent_path() / name.substr(whiteout_prefix.size()), layer_);
    }
    if (!belongs_to_runtime(path)) return {};
    if (entries_.size() >= most_runtime_entries) return fail(fmt::format("more than {} files", most_runtime_entries));
    if (const char* target = archive_entry_hardlink(header)) return add_hard_link(path, TRY(confined(target)));
    switch (archive_entry_filetype(header)) {
      case AE_IFDIR: return add_folder(path);
      case AE_IFREG: return add_file(path, archive_entry_perm(header), reader);
      case AE_IFLNK: return add_symlink(path, archive_entry_symlink(header));
      default: return remove(path, layer_ + 1);  // Devices and pipes are never made.
    }
  }

  // Removes what layers before `layer` left at a path, or below it.
  Result<> remove(const fs::path& path, int layer) {
    const auto found = entries_.find(path);
    if (found == entries_.end()) return {};
    TRY(remove_below(path, layer));
    if (found->second.layer >= layer) return {};
    if (::remove((folder_ / path).c_str()) != 0) return path_failure("remove", folder_ / path);
    entries_.erase(found);
    return {};
  }

  Result<> remove_below(const fs::path& path, int layer) {
    const std::string prefix = path.empty() ? "" : path.native() + "/";
    Strings children;
    for (auto it = entries_.lower_bound(prefix); it != entries_.end() && it->first.starts_with(prefix); ++it) {
      if (it->first.find('/', prefix.size()) == std::string::npos) children.push_back(it->first);
    }
    for (const std::string& child : children) TRY(remove(child, layer));
    return {};
  }

  Result<> make_parents(const fs::path& path) {
    fs::path parent;
    for (const fs::path& name : path.parent_path()) {
      parent /= name;
      const auto found = entries_.find(parent);
      if (found != entries_.end() && found->second.type == AE_IFLNK) {
        return fail(fmt::format("{:?} would be written through the link {:?}", path.native(), parent.native()));
      }
      TRY(make_folder(parent));
    }
    return {};
  }

  Result<> make_folder(const fs::path& path) {
    if (const auto found = entries_.find(path); found == entries_.end() || found->second.type != AE_IFDIR) {
      TRY(remove(path, layer_ + 1));
      const fs::path place = folder_ / path;
      if (::mkdir(place.c_str(), 0755) != 0 || ::chmod(place.c_str(), 0755) != 0) return path_failure("create", place);
    }
    entries_[path] = {.type = AE_IFDIR, .layer = layer_};
    return {};
  }

  // Returns the free place for something that is not a folder.
  Result<fs::path> make_way(const fs::path& path) {
    if (!path.has_parent_path()) return fail(fmt::format("/{} is not a folder", path));
    TRY(make_parents(path));
    TRY(remove(path, layer_ + 1));
    return folder_ / path;
  }

  Result<> add_folder(const fs::path& path) {
    TRY(make_parents(path));
    return make_folder(path);
  }

  Result<> add_file(const fs::path& path, mode_t stored_mode, archive* reader) {
    const fs::path place = TRY(make_way(path));
    const Fd file = TRY(open_file(place, O_WRONLY | O_CREAT | O_EXCL));
    Checksum checksum;
    std::size_t blocks = 0;
    while (const la_ssize_t count = archive_read_data(reader, buffer_.data(), buffer_.size())) {
      if (count < 0) return damaged(reader);
      if (stop_.stop_requested()) return interrupted();
      const std::string_view bytes(buffer_.data(), count);
      checksum.update(bytes);
      TRY(write_all(file.get(), bytes, place));
      if (++blocks % 32 == 0) start_writeback(file);
    }
    start_writeback(file);
    const mode_t mode = stored_mode & 0755;
    if (::fchmod(file.get(), mode ? mode : 0755) != 0) return path_failure("write", place);
    entries_[path] = {.type = AE_IFREG, .layer = layer_, .fingerprint = checksum.text()};
    return {};
  }

  Result<> add_symlink(const fs::path& path, const char* target) {
    if (!target) return fail(fmt::format("the link {:?} has no target", path.native()));
    const fs::path place = TRY(make_way(path));
    if (::symlink(target, place.c_str()) != 0) return path_failure("create the link", place);
    entries_[path] = {.type = AE_IFLNK, .layer = layer_, .fingerprint = fmt::format("-> {}", target)};
    return {};
  }

  Result<> add_hard_link(const fs::path& path, const fs::path& target) {
    if (path == target) return {};
    const fs::path place = TRY(make_way(path));
    if (!belongs_to_runtime(target)) return {};  // As RKE2 does.
    const auto found = entries_.find(target);
    if (found == entries_.end() || found->second.type == AE_IFDIR) {
      return fail(
          fmt::format("{:?} is a hard link to {:?}, which is not a file of the image", path.native(), target.native()));
    }
    if (::linkat(AT_FDCWD, (folder_ / target).c_str(), AT_FDCWD, place.c_str(), 0) != 0) {
      return path_failure("create the link", place);
    }
    entries_[path] = {.type = found->second.type, .layer = layer_, .fingerprint = found->second.fingerprint};
    return {};
  }

  fs::path folder_;
  std::stop_token stop_;
  int layer_ = 0;
  std::map<std::string, Entry> entries_;
  std::vector<char> buffer_ = std::vector<char>(extract_block);
};

}  // namespace

Result<Fingerprints> extract_layers(const std::vector<fs::path>& layers, const fs::path& folder,
                                    const std::stop_token& stop) {
  Extraction extraction(folder, stop);
  for (std::size_t index = 0; index < layers.size(); ++index) {
    TRY(in_context(fmt::format("layer {}", index + 1), extraction.apply(layers[index])));
  }
  return extraction.finish();
}

Result<std::string> fingerprint_of(const fs::path& path) {
  std::error_code not_a_link;
  const fs::path target = fs::read_symlink(path, not_a_link);
  if (!not_a_link) return fmt::format("-> {}", target);
  const Fd file = TRY(open_file(path, O_RDONLY | O_NONBLOCK));
  Checksum checksum;
  std::vector<char> buffer(extract_block);
  while (const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), buffer.data(), buffer.size()))) {
    if (count < 0) return path_failure("read", path);
    checksum.update({buffer.data(), static_cast<std::size_t>(count)});
  }
  return checksum.text();
}

}  // namespace podstage
