// "Why is the etcd image not the one in the release's list?", and images that are missing.
#include <algorithm>

#include "base/yaml/yaml.h"
#include "doctor/checks.h"
#include "oci/names.h"

namespace podstage {
namespace {

std::vector<NeededImage> images_in_use(const NodeConfig& config) {
  std::vector<NeededImage> images = needed_images(config);
  images.push_back({config.runtime_image(), "runtime"});
  return images;
}

// Of the first container.
std::optional<Reference> image_in_manifest(const Root& root, const fs::path& path) {
  const auto documents = parse_yaml(read_file(root / path).value_or(""), path);
  const YamlNode* node = documents && !documents->empty() ? documents->front().find("spec") : nullptr;
  node = node != nullptr ? node->find("containers") : nullptr;
  node = node != nullptr && !node->items.empty() ? node->items.front().find("image") : nullptr;
  const auto image = parse_reference(node != nullptr ? node->text : "");
  return image ? std::optional{*image} : std::nullopt;
}

// Whatever the registry and its prefix.
bool same_program(const Reference& one, const Reference& other) {
  return fs::path(one.repository).filename() == fs::path(other.repository).filename();
}

}  // namespace

Inventory read_further(const DoctorContext& context, const NodeConfig& config, Inventory quick) {
  if (quick.unread.empty()) return quick;
  auto thorough = take_inventory(context.root(), config, Search::thorough, context.stop);
  return thorough && !context.stop.stop_requested() ? std::move(*thorough) : std::move(quick);
}

Result<CheckResult> examine_image_sources(const DoctorContext& context) {
  if (context.now.release_source == "unknown") return skipped("the release is not known");
  const NodeConfig& config = context.config();
  const std::string release = "release " + config.release.version.text();
  CheckResult result{.summary = fmt::format("{} ({})", release, context.now.release_source)};
  std::vector<Strings> rows;
  for (const auto& [image, user] : images_in_use(config)) {
    const std::string key = config.image_key(user);
    std::string source = release;
    if (!key.empty()) {
      const std::string setting = fmt::format("{} ({})", key, describe(config.settings.origin(key).value_or(Origin{})));
      source = key.ends_with("-image") ? setting : fmt::format("{} and {}", release, setting);
    }
    rows.push_back({user, image.qualified(), "from " + source});

    const fs::path manifest = context.layout().pod_manifests() / (user + ".yaml");
    const auto written = image_in_manifest(context.root(), manifest);
    if (!written || written->canonical() == image.canonical()) continue;
    result.warn({Origin{manifest},
                 fmt::format("{} runs {}, not {} from {}", user, written->qualified(), image.qualified(), source),
                 fmt::format("the change is pending or the file was edited: see `podstage plan`, then {} {}",
                             context.under_rke2 ? "restart" : "reload", context.unit())});
  }
  result.facts = split_lines(format_table(rows));
  return result;
}

Result<CheckResult> examine_image_lists(const DoctorContext& context) {
  const Strings lists = TRY(context.inventory()).unmanaged_lists;
  CheckResult result{.summary = lists.empty() ? "there are none but the generated ones"
                                              : "not managed by podstage or RKE2: " + join(lists, ", ")};
  const auto used = images_in_use(context.config());
  const auto coming = images_in_use(context.wanted.config);
  for (const std::string& list : lists) {
    const auto images = parse_image_list(read_file(context.root() / list).value_or(""), list).images;
    const auto is_runtime = [&](auto& one) { return same_program(one.reference, context.config().runtime_image()); };
    // A list is the operator's business, unless it seems to choose one pod's image and not to preload a release.
    if (std::ranges::any_of(images, is_runtime)) continue;
    for (const ListedImage& listed : images) {
      const auto akin = [&](const NeededImage& one) { return same_program(one.reference, listed.reference); };
      const auto same = [&](const NeededImage& one) { return akin(one) && one.reference.tag == listed.reference.tag; };
      const auto rival = std::ranges::find_if(used, akin);
      if (rival == used.end() || std::ranges::any_of(used, same) || std::ranges::any_of(coming, same)) continue;
      result.warn({listed.origin,
                   fmt::format("this list, which neither podstage nor RKE2 manages, only pulls {}; {} still uses {}",
                               listed.reference.canonical(), rival->user, rival->reference.canonical()),
                   fmt::format("remove the line or the file; to change that image, set {}-image", rival->user)});
    }
  }
  return result;
}

Result<CheckResult> examine_archives(const DoctorContext& context) {
  const Inventory inventory = read_further(context, context.config(), TRY(context.inventory()));
  CheckResult result{.summary = "their names can be read, and no two disagree on a tag"};
  for (const Error& error : inventory.unreadable) result.fault(error);
  for (const Error& error : inventory.conflicts) result.warn(error);
  for (const Error& note : inventory.notes) result.facts.push_back(describe(Error{note.origin, note.problem}));
  if (!inventory.unread.empty()) {
    result.facts.push_back("too long to read without a larger --timeout: " + abridged(inventory.unread));
  }
  return result;
}

Result<CheckResult> examine_images(const DoctorContext& context) {
  if (context.now.release_source == "unknown") return skipped("the release is not known");
  const Inventory inventory = TRY(context.inventory());
  if (inventory.containerd) return skipped("containerd does not answer");
  const bool owned = context.now.stored.owned && !context.under_rke2;
  const std::string restore = owned ? fmt::format("reload or start {}", context.unit()) : "run `podstage preload`";
  CheckResult result;
  Strings missing;
  Strings unpinned;
  std::size_t present = 0;
  for (const InventoryImage& image : inventory.images) {
    if (has_item(image.users, "runtime")) continue;  // It is a folder, with a check of its own.
    present += image.present ? 1 : 0;
    if (!image.present && !image.users.empty()) {
      result.fault(
          {.problem = fmt::format("{} is missing from containerd; {} needs it", image.name, join(image.users, ", ")),
           .remedy = image.at_hand() ? restore
                                     : fmt::format("no archive holds it: add one to {} or make its registry "
                                                   "reachable, then {}",
                                                   context.layout().images(), restore)});
    } else if (!image.present) {
      missing.push_back(image.name);
    } else if (!image.pinned && (owned || !image.archives.empty() || !image.lists.empty())) {
      unpinned.push_back(image.name);
    }
  }
  if (!missing.empty()) {
    result.warn({.problem = "named by an archive or list, but missing from containerd: " + abridged(missing),
                 .remedy = restore});
  }
  if (!unpinned.empty()) {
    result.warn({.problem = "not pinned, so the kubelet may delete them: " + abridged(unpinned), .remedy = restore});
  }
  result.summary = fmt::format("{} present and pinned", counted(present, "image"));
  return result;
}

}  // namespace podstage
