#include "cluster/manifests.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "base/yaml/yaml.h"
#include "cluster/task.h"

namespace podstage {
namespace {

// Operators' bundles of CRDs run to several megabytes.
constexpr YamlLimits manifest_limits{.bytes = 16 * mib, .nodes = 1'000'000};
constexpr int deepest_folder = 16;

bool has_text(const YamlNode* map, std::string_view key) {
  const YamlNode* value = map != nullptr ? map->find(key) : nullptr;
  return value != nullptr && yaml_to_json(*value).is_string() && !value->text.empty();
}

Result<> add_objects(const YamlNode& node, const fs::path& path, std::vector<ManifestObject>& objects) {
  const Origin origin{path, node.line};
  const YamlNode* items = node.find("items");
  if (items != nullptr && has_text(&node, "kind") && node.find("kind")->text.ends_with("List")) {
    for (const YamlNode& item : items->items) TRY(add_objects(item, path, objects));
    return {};
  }
  const YamlNode* metadata = node.find("metadata");
  if (!has_text(&node, "apiVersion") || !has_text(&node, "kind") || !has_text(metadata, "name")) {
    return fail_at(origin, "not a Kubernetes object", "give it apiVersion, kind and metadata.name, all as text");
  }
  Json json = yaml_to_json(node);
  if (json["metadata"]["namespace"].is_null()) json["metadata"].erase("namespace");
  if (!json["metadata"].value("namespace", Json("")).is_string()) {
    return fail_at(origin, "metadata.namespace is not text", "put it in quotes");
  }
  // What `kubectl get -o yaml` adds, and an apply would be refused for.
  for (const char* key : {"managedFields", "resourceVersion", "uid"}) json["metadata"].erase(key);
  objects.push_back({origin, std::make_shared<const Json>(std::move(json))});
  return {};
}

Result<> add_file(const Root& root, const fs::path& path, Manifests& manifests) {
  std::vector<ManifestObject> objects;
  for (const YamlNode& document :
       TRY(parse_yaml(TRY(read_file(root / path, manifest_limits.bytes)), path, manifest_limits))) {
    TRY(add_objects(document, path, objects));
  }
  std::ranges::move(objects, std::back_inserter(manifests.objects));
  return {};
}

Result<> add_folder(const Root& root, const fs::path& top, const fs::path& below, const Strings& disabled,
                    Manifests& manifests) {
  if (std::distance(below.begin(), below.end()) > deepest_folder) {
    return fail_at({top / below}, fmt::format("folders nested deeper than the limit of {}", deepest_folder),
                   "remove the link that leads back up");
  }
  const Strings names = TRY(list_directory(root / (top / below)));
  for (const std::string& name : names) {
    if (name.starts_with('.') || std::ranges::binary_search(names, name + ".skip")) continue;
    const fs::path path = below / name;
    const auto status = stat_path(root / (top / path));
    const bool is_folder = status && S_ISDIR(status->st_mode);
    if (has_item(disabled, (is_folder ? path : path.stem()).native())) continue;
    const std::string extension = to_lower(path.extension().native());
    if (!is_folder && extension != ".yaml" && extension != ".yml" && extension != ".json") continue;
    const auto added =
        is_folder ? add_folder(root, top, path, disabled, manifests) : add_file(root, top / path, manifests);
    if (!added) manifests.errors.push_back(added.error());
  }
  return {};
}

}  // namespace

Manifests read_manifests(const Root& root, const Layout& layout, const Strings& disabled) {
  Manifests manifests;
  if (const auto added = add_folder(root, manifests_folder(layout), {}, disabled, manifests); !added) {
    manifests.errors.push_back(added.error());
  }
  std::ranges::stable_partition(manifests.objects, [](const ManifestObject& object) {
    return object.json->at("kind") == "Namespace" || object.json->at("kind") == "CustomResourceDefinition";
  });
  return manifests;
}

Result<> apply_manifests(const Attempt& attempt) {
  const auto& [root, config, client, report, publish, stop] = attempt;
  ObjectWriter writer(client, report, stop);
  const Manifests manifests = read_manifests(root, config.layout(), config.settings.disable);
  for (const Error& error : manifests.errors) add_once(report.failed, error);
  for (const ManifestObject& object : manifests.objects) {
    // RKE2's copies of its own charts may be older than what its other servers have deployed since.
    const fs::path bundled = config.runtime_folder() / "charts" / fs::path(object.origin.file).filename();
    if (is_helm_object(*object.json) && path_exists(root / bundled)) {
      report.helm_charts.push_back(object_name(*object.json));
    } else {
      writer.apply(*object.json, object.origin);
    }
  }
  return {};
}

Strings find_helm_charts(const Root& root, const NodeConfig& config) {
  Strings names;
  if (!config.is_server()) return names;
  for (const ManifestObject& object : read_manifests(root, config.layout(), config.settings.disable).objects) {
    if (is_helm_object(*object.json) && object.json->at("kind") == "HelmChart") {
      names.push_back(object_name(*object.json));
    }
  }
  return names;
}

}  // namespace podstage
