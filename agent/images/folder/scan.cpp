#include "images/folder/scan.h"

#include <fcntl.h>

#include <csignal>
#include <deque>
#include <set>
#include <span>

#include "base/files.h"
#include "base/text.h"
#include "config/settings/component.h"
#include "oci/tar_reader.h"

namespace podstage {
namespace {

constexpr std::string_view rke2_suffixes[] = {".tar",  ".tar.gz",  ".tgz", ".tar.zst",
                                              ".tzst", ".tar.bz2", ".tbz", ".tar.lz4"};
// What downloaders call a file that they have not finished.
constexpr std::string_view unfinished_suffixes[] = {".part", ".partial", ".tmp", ".crdownload", ".filepart"};

bool ends_in(std::string_view name, std::span<const std::string_view> suffixes) {
  return std::ranges::any_of(suffixes, [&](std::string_view suffix) { return name.ends_with(suffix); });
}

bool is_generated_list(std::string_view name) {
  const auto is_its = [&](Component component) { return name == fmt::format("{}-image.txt", name_of(component)); };
  return name == "runtime-image.txt" || std::ranges::any_of(all_components, is_its);
}

Result<bool> looks_like_an_archive(const fs::path& path) {
  constexpr std::size_t tar_mark = 257;
  const Fd file = TRY(open_file(path, O_RDONLY));
  std::string head(tar_mark + 5, '\0');
  if (::read(file.get(), head.data(), head.size()) < 0) return path_failure("read", path);
  return starts_compressed(head) || head.ends_with("ustar");
}

FileStamp stamp_of(const struct stat& status) {
  const auto nanoseconds = [](const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  return {static_cast<std::uint64_t>(status.st_size), status.st_ino, nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

class FolderScan {
 public:
  FolderScan(const Root& root, const Layout& layout) : root_(root), top_(layout.images()) {}

  ImageFolder run() {
    for (folders_ = {top_}; !folders_.empty(); folders_.pop_front()) {
      note(folders_.front(), visit_folder(folders_.front()));
    }
    std::ranges::stable_sort(found_.archives, {}, &ArchiveFile::rke2_reads_it);
    return std::move(found_);
  }

 private:
  void note(const fs::path& name, const Result<>& outcome) {
    if (!outcome) found_.unreadable.push_back(about_file(name, outcome.error()));
  }

  Result<> visit_folder(const fs::path& folder) {
    const fs::path path = root_ / folder;
    // Links may form a loop.
    if (const auto status = stat_path(path); status && !seen_.emplace(status->st_dev, status->st_ino).second) return {};
    for (const std::string& name : TRY(list_directory(path))) note(folder / name, visit(folder / name));
    return {};
  }

  Result<> visit(const fs::path& node_path) {
    const std::string name = node_path.filename();
    const bool for_rke2 = ends_in(name, rke2_suffixes);
    const bool is_list = is_list_name(name);
    // rsync's and editors' temporary files are hidden, as are the "._" twins that macOS adds.
    if (name.starts_with('.') || ends_in(name, unfinished_suffixes)) {
      if (for_rke2 && !name.starts_with("._")) {
        found_.notes.push_back({Origin{node_path}, "a hidden file is not imported", "remove the dot from its name"});
      }
      return {};
    }
    const fs::path path = root_ / node_path;
    const auto status = stat_path(path);
    if (!status) return errno == ENOENT && !for_rke2 && !is_list ? Result<>{} : path_failure("read", path);
    if (S_ISDIR(status->st_mode)) folders_.push_back(node_path);
    if (!S_ISREG(status->st_mode)) return {};
    if (is_list) {
      const std::string text = TRY(read_file(path, 4 * mib));
      const bool generated = node_path.parent_path() == top_ && is_generated_list(name);
      found_.lists.push_back({node_path, generated, parse_image_list(text, node_path)});
    } else if (for_rke2 || name.ends_with(".tar.xz") || TRY(looks_like_an_archive(path))) {
      found_.archives.push_back({node_path, path, stamp_of(*status), for_rke2});
      if (for_rke2) return {};
      found_.notes.push_back({Origin{node_path}, "podstage imports this archive, but RKE2 would ignore its name",
                              "for RKE2, make it a .tar, .tar.gz, .tar.zst, .tar.bz2 or .tar.lz4 file"});
    }
    return {};
  }

  const Root& root_;
  fs::path top_;
  std::deque<fs::path> folders_;
  std::set<std::pair<dev_t, ino_t>> seen_;
  ImageFolder found_;
};

}  // namespace

bool ArchiveFile::is_being_written() const {
  // The kernel grants a read lease only while nobody has the file open for writing. A writer that comes in the
  // moment for which we hold it raises a signal, so that must be one which is ignored.
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file || ::fcntl(file.get(), F_SETSIG, SIGURG) != 0) return false;
  if (::fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0 || errno != EAGAIN) return false;
  // Network file systems refuse a lease for reasons of their own.
  const auto modified = std::chrono::system_clock::time_point(std::chrono::nanoseconds(stamp.modified_ns));
  return std::chrono::abs(std::chrono::system_clock::now() - modified) < std::chrono::minutes(1);
}

bool is_list_name(std::string_view name) { return to_lower(name).ends_with(".txt"); }

ImageFolder scan_image_folder(const Root& root, const Layout& layout) { return FolderScan(root, layout).run(); }

Error about_file(const std::string& name, Error error) {
  if (error.origin && !error.origin->file.ends_with(name)) {
    error.problem = fmt::format("{}: {}", describe(*error.origin), error.problem);
  }
  error.origin = Origin{name};
  return error;
}

}  // namespace podstage
