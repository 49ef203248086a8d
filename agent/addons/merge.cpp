#include "addons/merge.h"

#include <algorithm>

#include "base/json.h"

namespace podstage {
namespace {

// The lists that Kubernetes merges item by item, with the fields that tell their items apart. Any other list is one
// value.
const std::map<std::string, Strings, std::less<>> merge_keys{
    {"containers", {"name"}},       {"initContainers", {"name"}},    {"env", {"name"}},
    {"volumes", {"name"}},          {"volumeMounts", {"mountPath"}}, {"ports", {"port", "containerPort", "protocol"}},
    {"imagePullSecrets", {"name"}}, {"secrets", {"name"}},           {"webhooks", {"name"}},
    {"ownerReferences", {"uid"}},   {"hostAliases", {"ip"}},         {"finalizers", {}}};

const Json& field_of(const Json& object, const std::string& name) {
  static const Json none;
  const auto found = object.find(name);
  return found == object.end() ? none : *found;
}

const Json& item_like(const Json& item, const Json& list, const Strings& keys) {
  static const Json none;
  const auto identity = [&](const Json& one) {
    Json fields;
    for (const std::string& key : keys) fields.push_back(field_of(one, key) == "TCP" ? Json() : field_of(one, key));
    return one.is_object() ? fields : one;
  };
  const auto found = std::ranges::find(list, identity(item), identity);
  return found == list.end() ? none : *found;
}

// The record cuts long texts, so only its fields and items count.
bool has_lost_parts(const Json& before, const Json& wanted) {
  if (before.is_array() && (!wanted.is_array() || before.size() != wanted.size())) return true;
  if (before.is_array()) return !std::ranges::equal(before, wanted, std::not_fn(has_lost_parts));
  if (!before.is_object()) return false;
  return std::any_of(before.items().begin(), before.items().end(), [&](const auto& field) {
    return !wanted.contains(field.key()) || has_lost_parts(field.value(), wanted[field.key()]);
  });
}

Json merge_lists(const std::string& name, const Json& before, const Json& wanted, const Json& present) {
  if (covers(present, wanted) && (before.is_null() || !has_lost_parts(before, wanted))) return present;
  const auto keys = merge_keys.find(name);
  if (keys == merge_keys.end()) return wanted;
  Json list = Json::array();
  for (const Json& item : wanted)
    list.push_back(
        merge_three_ways(item_like(item, before, keys->second), item, item_like(item, present, keys->second)));
  for (const Json& item : present) {
    if (item_like(item, before, keys->second).is_null() && item_like(item, wanted, keys->second).is_null())
      list.push_back(item);
  }
  return list;
}

}  // namespace

bool covers(const Json& present, const Json& wanted) {
  if (wanted.is_array()) return present.is_array() ? std::ranges::equal(present, wanted, covers) : wanted.empty();
  if (!wanted.is_object()) return present == wanted;
  return std::all_of(wanted.items().begin(), wanted.items().end(),
                     [&](const auto& field) { return covers(field_of(present, field.key()), field.value()); });
}

Json merge_three_ways(const Json& before, const Json& wanted, Json present) {
  if (!wanted.is_object()) return wanted;
  if (!present.is_object()) present = Json::object();
  for (const auto& [name, value] : before.items()) {
    if (before.is_object() && !wanted.contains(name)) present.erase(name);
  }
  for (const auto& [name, value] : wanted.items()) {
    if (value.is_null()) {
      present.erase(name);
    } else if (Json& field = present[name]; value.is_array() && field.is_array()) {
      field = merge_lists(name, field_of(before, name), value, field);
    } else {
      field = merge_three_ways(field_of(before, name), value, std::move(field));
    }
  }
  return present;
}

}  // namespace podstage
