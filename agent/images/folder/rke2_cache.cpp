#include "images/folder/rke2_cache.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/managed_file.h"
#include "images/folder/archives.h"

namespace podstage {
namespace {

fs::path rke2_cache_path(const Layout& layout) { return layout.images() / ".cache.json"; }
// RKE2 rewrites the file, so the mark of who made it cannot be inside.
fs::path cache_mark_path(const Layout& layout) { return layout.state() / "made-rke2-cache"; }

Json cache_entry(const Archive& archive) {
  std::set<std::string> names;
  for (const NamedImage& image : archive.record.images) {
    names.insert(image.written_name.empty() ? image.reference.canonical() : image.written_name);
  }
  const WallClock::time_point modified{std::chrono::nanoseconds(archive.file.stamp.modified_ns)};
  return {{"size", archive.file.stamp.size}, {"modTime", format_time(modified)}, {"images", names}};
}

}  // namespace

Result<> update_rke2_cache(const Root& root, const Layout& layout, const std::vector<Archive>& archives) {
  const auto text = TRY(read_if_present(root / rke2_cache_path(layout)));
  const Json before = parse_json(text.value_or(""), rke2_cache_path(layout)).value_or(Json());
  Json cache = Json::object();
  if (before.is_object()) {
    for (const auto& item : before.items()) {
      if (path_exists(root / item.key())) cache[item.key()] = item.value();
    }
  }
  for (const Archive& archive : archives) {
    if (!archive.file.rke2_reads_it || !archive.is_recorded() || archive.record.failure) continue;
    const Json entry = cache_entry(archive);
    // RKE2 writes the names in its own order, or not at all.
    Json& known = cache[archive.file.name];
    if (!known.is_object() || known["size"] != entry["size"] || known["modTime"] != entry["modTime"]) known = entry;
  }
  if (cache == before) return {};
  if (!text) TRY(ensure_file(root, {cache_mark_path(layout)}));
  const std::string content = cache.dump(-1, ' ', false, Json::error_handler_t::replace);
  TRY(ensure_file(root, {.path = rke2_cache_path(layout), .content = content, .mode = 0644, .directory_mode = 0755}));
  return {};
}

Result<> remove_rke2_cache(const Root& root, const Layout& layout) {
  if (!path_exists(root / cache_mark_path(layout))) return {};
  TRY(remove_path(root.entry(rke2_cache_path(layout))));
  return remove_path(root.entry(cache_mark_path(layout)));
}

}  // namespace podstage
