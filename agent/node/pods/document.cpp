#include "node/pods/document.h"

#include "base/json.h"
#include "base/text.h"
#include "base/yaml/yaml.h"
#include "config/settings/quantities.h"
#include "node/pods/pods.h"

namespace podstage {
namespace {

// Elsewhere false and 0 may differ from an absent field, as in runAsUser.
bool says_nothing(std::string_view key, const Json& value) {
  if (key == "readOnly" || key == "privileged") return value == false;
  if (key == "initialDelaySeconds") return value == 0;
  return key == "uid" || value.empty() || value == "";
}

// Variables' order matters only if one refers to another.
void sort_variables(Json& variables) {
  if (std::ranges::any_of(variables, [](const Json& each) { return contains(text_at(each, "/value"), "$("); })) return;
  std::stable_sort(variables.begin(), variables.end(),
                   [](const Json& a, const Json& b) { return text_at(a, "/name") < text_at(b, "/name"); });
}

Json essence(const Json& value, std::string_view key) {
  if (value.is_array()) {
    Json list = Json::array();
    for (const Json& item : value) list.push_back(essence(item, {}));
    if (key == "env") sort_variables(list);
    return list;
  }
  if (value.is_object()) {
    Json map = Json::object();
    for (const auto& [name, child] : value.items()) {
      if (Json reduced = essence(child, name); !says_nothing(name, reduced)) map[name] = std::move(reduced);
    }
    return map;
  }
  if (key == "cpu" || key == "memory") {
    if (const auto quantity = parse_quantity(value.is_string() ? value.get<std::string>() : value.dump())) {
      return amount_of(*quantity);
    }
  }
  return value;
}

}  // namespace

Json read_document(std::string_view text) {
  constexpr YamlLimits limits{.bytes = 16 * mib, .nodes = 1'000'000};  // A manifest holds many drop-ins' worth.
  const auto documents = parse_yaml(text, {}, limits);
  return documents && documents->size() == 1 ? yaml_to_json(documents->front()) : Json();
}

Json value_at(const Json& document, const std::string& pointer) {
  const Json::json_pointer path(pointer);
  return document.contains(path) ? document.at(path) : Json();
}

std::string text_at(const Json& document, const std::string& pointer) {
  const Json value = value_at(document, pointer);
  return value.is_string() ? value.get<std::string>() : "";
}

bool same_meaning(std::string_view manifest_a, std::string_view manifest_b) {
  if (manifest_a == manifest_b) return true;
  const Json a = read_document(manifest_a);
  return a.is_object() && essence(a, {}) == essence(read_document(manifest_b), {});
}

std::string manifest_uid(std::string_view manifest) { return text_at(read_document(manifest), "/metadata/uid"); }

bool is_being_deleted(const Json& object) { return !text_at(object, "/metadata/deletionTimestamp").empty(); }

}  // namespace podstage
