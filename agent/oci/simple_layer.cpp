#include "oci/simple_layer.h"

#include <fcntl.h>

#include <set>

#include "base/files.h"
#include "oci/tar_reader.h"

namespace podstage {
namespace {

// Without "./" before it or "/" after it. Empty for the top folder, whose entry containerd ignores.
std::string_view bare_name(std::string_view name) {
  if (name.starts_with("./")) name.remove_prefix(2);
  if (name.ends_with('/')) name.remove_suffix(1);
  return name == "." ? "" : name;
}

// Admits a name only below a folder that the same layer made, so no call follows a link or leaves the top folder.
class SimpleEntries {
 public:
  Result<> admit(const TarEntry& entry) {
    using enum TarEntry::Type;
    const std::string_view name = bare_name(entry.name);
    if (name.empty() && entry.type == directory) return {};
    const std::size_t base_at = name.rfind('/') + 1;
    const std::string_view base = name.substr(base_at);
    const bool has_parent = base_at == 0 || folders_.contains(name.substr(0, base_at - 1));
    const bool has_plain_name = !base.empty() && base != "." && base != ".." && !base.starts_with(".wh.");
    if (!has_parent || !has_plain_name || entry.has_extras || entry.type == hard_link || entry.type == other) {
      return fail(fmt::format("{:?} is not a simple entry", entry.name));
    }
    if (entry.type == directory) folders_.emplace(name);
    return {};
  }

 private:
  std::set<std::string, std::less<>> folders_;
};

Result<> set_times(const fs::path& path, const timespec& modified) {
  const timespec times[] = {modified, modified};
  return ::utimensat(AT_FDCWD, path.c_str(), times, AT_SYMLINK_NOFOLLOW) == 0 ? Result<>{} : path_failure("date", path);
}

// Fails if the name exists.
Result<> create_entry(const TarEntry& entry, TarReader& reader, const fs::path& path) {
  if (entry.type == TarEntry::Type::file) {
    const Fd file = TRY(open_file(path, O_WRONLY | O_CREAT | O_EXCL));
    for (auto piece = TRY(reader.read()); !piece.empty(); piece = TRY(reader.read())) {
      TRY(write_all(file.get(), piece, path));
    }
  } else if (entry.type == TarEntry::Type::directory ? ::mkdir(path.c_str(), 0700) != 0
                                                     : ::symlink(entry.link_target.c_str(), path.c_str()) != 0) {
    return path_failure("create", path);
  }
  // In this order, as a new owner clears the set-id bits.
  if (::lchown(path.c_str(), entry.user, entry.group) != 0 ||
      (entry.type != TarEntry::Type::symlink && ::chmod(path.c_str(), entry.mode) != 0)) {
    return path_failure("set the owner and mode of", path);
  }
  return set_times(path, entry.modified);
}

template <class Visit>
Result<> for_each_simple_entry(const fs::path& layer, const std::stop_token& stop, const Visit& visit) {
  TarReader reader = TRY(TarReader::open(layer, stop));
  if (reader.is_compressed()) return fail("it is compressed");
  SimpleEntries entries;
  while (const auto entry = TRY(reader.next())) {
    TRY(entries.admit(*entry));
    if (!bare_name(entry->name).empty()) TRY(visit(*entry, reader));
  }
  return {};
}

}  // namespace

Result<> unpack_simple_layer(const fs::path& layer, const fs::path& folder, const std::stop_token& stop) {
  TRY(for_each_simple_entry(layer, stop, [](const TarEntry&, TarReader&) { return Result<>{}; }));
  std::vector<std::pair<fs::path, timespec>> folders;
  TRY(for_each_simple_entry(layer, stop, [&](const TarEntry& entry, TarReader& reader) {
    const fs::path path = folder / bare_name(entry.name);
    if (entry.type == TarEntry::Type::directory) folders.emplace_back(path, entry.modified);
    return create_entry(entry, reader, path);
  }));
  // Filling them has changed their times.
  for (const auto& [path, modified] : folders) TRY(set_times(path, modified));
  return {};
}

}  // namespace podstage
