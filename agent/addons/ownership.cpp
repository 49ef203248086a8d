#include "addons/ownership.h"

#include "addons/go_gzip.h"
#include "addons/package.h"
#include "base/crypto.h"
#include "base/text.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

const std::string mark_prefix = "objectset.rio.cattle.io/";

// Long texts are cut, but not those that may tell the items of a list apart.
void abridge(Json& value, bool is_item) {
  constexpr std::array keys{"apiVersion", "containerPort", "devicePath", "ip",          "kind",
                            "mountPath",  "name",          "port",       "topologyKey", "type"};
  for (const auto& [name, part] : value.items()) {
    if (part.is_structured()) abridge(part, value.is_array());
    if (part.is_string() && value.is_object() && !(is_item && has_item(keys, name)))
      part = part.get_ref<const std::string&>().substr(0, 64);
  }
}

std::string hash_of(const ObjectSet& set) {
  return sha1_hex(set.id + set.owner_kind + set.owner_name + set.owner_namespace);
}

}  // namespace

std::string ObjectSet::selector() const { return mark_prefix + "hash=" + hash_of(*this); }

Json ObjectSet::marked(Json object) const {
  object["metadata"]["labels"][mark_prefix + "hash"] = hash_of(*this);
  Json& annotations = object["metadata"]["annotations"];
  annotations.update({{mark_prefix + "id", id},
                      {mark_prefix + "owner-gvk", owner_kind},
                      {mark_prefix + "owner-name", owner_name},
                      {mark_prefix + "owner-namespace", owner_namespace}});
  annotations.erase(mark_prefix + "applied");
  Json record = object;
  abridge(record, /*is_item=*/false);
  const std::string text = to_base64(gzip_as_go_does(go_json(record)));
  annotations[mark_prefix + "applied"] = text.substr(0, text.find('='));
  return object;
}

Json last_applied(const Json& object) {
  const std::string text = text_at(object, "/metadata/annotations/objectset.rio.cattle.io~1applied");
  return parse_json(text.starts_with('{') ? text : gunzip_base64(text), {}).value_or(Json());
}

bool may_be_pruned(const Json& object) {
  return text_at(object, "/metadata/labels/objectset.rio.cattle.io~1prune") != "false";
}

std::string go_json(const Json& value) {
  std::string text;
  for (const char letter : value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace)) {
    text +=
        letter == '<' || letter == '>' || letter == '&' ? fmt::format("\\u{:04x}", +letter) : std::string(1, letter);
  }
  return text;
}

}  // namespace podstage
