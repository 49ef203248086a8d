#include "addons/files.h"

#include <algorithm>

#include "addons/objects.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/text.h"
#include "base/yaml/yaml.h"

namespace podstage {
namespace {

// Operators' bundles of CRDs run to several megabytes.
constexpr YamlLimits manifest_limits{.bytes = 16 * mib, .nodes = 1'000'000};
constexpr int deepest_folder = 16;

bool has_text(const YamlNode* map, std::string_view key) {
  const YamlNode* value = map != nullptr ? map->find(key) : nullptr;
  return value != nullptr && yaml_to_json(*value).is_string() && !value->text.empty();
}

Result<> add_objects(const YamlNode& node, const fs::path& path, ManifestObjects& objects) {
  const Origin origin{path, node.line};
  const YamlNode* items = node.find("items");
  if (items != nullptr && has_text(&node, "kind") && node.find("kind")->text.ends_with("List")) {
    for (const YamlNode& item : items->items) TRY(add_objects(item, path, objects));
    return {};
  }
  if (!has_text(&node, "apiVersion") || !has_text(&node, "kind") || !has_text(node.find("metadata"), "name")) {
    return fail_at(origin, "not a Kubernetes object", "give it apiVersion, kind and metadata.name, all as text");
  }
  Json json = yaml_to_json(node);
  Json& metadata = json["metadata"];
  if (metadata["namespace"].is_null()) metadata.erase("namespace");
  if (!metadata.value("namespace", Json("")).is_string())
    return fail_at(origin, "metadata.namespace is not text", "put it in quotes");
  for (const char* key : {"labels", "annotations"}) {
    if (const Json map = metadata.value(key, Json()); !map.is_null() && !map.is_object())
      return fail_at(origin, fmt::format("metadata.{} is not a map", key), "write each one as `name: value`");
  }
  // What `kubectl get -o yaml` adds, and a change would be refused for.
  for (const char* key : {"managedFields", "resourceVersion", "uid", "generation"}) metadata.erase(key);
  objects.push_back({origin, std::move(json)});
  return {};
}

struct FolderScan {
  const Root& root;
  fs::path top;
  std::vector<fs::path> manifests;  // Relative to the top.
  std::set<std::string> skipped;    // Names, wherever they are.
  std::vector<Error> errors;

  Result<> add(const fs::path& below) {
    if (std::distance(below.begin(), below.end()) > deepest_folder) {
      return fail_at({top / below}, fmt::format("folders nested deeper than the limit of {}", deepest_folder),
                     "remove the link that leads back up");
    }
    for (const std::string& name : TRY(list_directory(root / (top / below)))) {
      const fs::path path = below / name;
      const std::string extension = to_lower(path.extension().native());
      if (name.starts_with('.')) continue;
      if (const auto status = stat_path(root / (top / path)); status && S_ISDIR(status->st_mode)) {
        if (const auto added = add(path); !added) errors.push_back(added.error());
      } else if (extension == ".skip") {
        skipped.insert(path.stem());
      } else if (extension == ".yaml" || extension == ".yml" || extension == ".json") {
        manifests.push_back(path);
      }
    }
    return {};
  }
};

}  // namespace

Result<ManifestObjects> parse_manifest(std::string_view text, const fs::path& path) {
  ManifestObjects objects;
  for (const YamlNode& document : TRY(parse_yaml(text, path, manifest_limits)))
    TRY(add_objects(document, path, objects));
  std::ranges::stable_partition(objects, [](const ManifestObject& object) {
    return object.json["kind"] == "Namespace" || object.json["kind"] == "CustomResourceDefinition";
  });
  return objects;
}

bool is_helm_chart(const Json& object) { return kind_text(object) == "helm.cattle.io/v1, Kind=HelmChart"; }

Addons find_addons(const Root& root, const Layout& layout, const Strings& disabled) {
  FolderScan scan{root, layout.manifests()};
  if (const auto added = scan.add({}); !added) scan.errors.push_back(added.error());
  Addons addons{.errors = scan.errors};
  std::map<std::string, std::size_t> places;
  for (const fs::path& path : scan.manifests) {
    const std::string name = split(path.filename().native(), '.').front();
    if (places.try_emplace(name, addons.all.size()).second) addons.all.push_back({name});
    Addon& addon = addons.all[places[name]];
    const auto disables = [&](const std::string& item) {
      return item == path.stem() || path.native().starts_with(item + '/');
    };
    const auto skips = [&](const fs::path& part) { return scan.skipped.contains(part); };
    (std::ranges::any_of(disabled, disables)        ? addon.disabled
     : std::any_of(path.begin(), path.end(), skips) ? addon.skipped
                                                    : addon.files)
        .push_back(scan.top / path);
  }
  return addons;
}

AddonContent read_addon(const Root& root, const Addon& addon) {
  AddonContent content;
  Sha256 checksum;
  for (const fs::path& file : addon.files) {
    auto objects = read_file(root / file, manifest_limits.bytes).and_then([&](const std::string& text) {
      checksum.update(text);
      return parse_manifest(text, file);
    });
    if (objects) {
      std::ranges::move(*objects, std::back_inserter(content.objects));
    } else {
      content.errors.push_back(objects.error());
    }
  }
  content.checksum = checksum.finish();
  return content;
}

}  // namespace podstage
