#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/text.h"
#include "base/yaml/yaml.h"

namespace podstage {
namespace {

std::optional<bool> yaml_boolean(std::string_view text) {
  using Words = std::array<std::string_view, 11>;
  static constexpr Words yes{"y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"};
  static constexpr Words no{"n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"};
  if (has_item(yes, text)) return true;
  if (has_item(no, text)) return false;
  return std::nullopt;
}

// As go-yaml reads them. JSON has no infinity, so .inf and .nan stay text.
std::optional<Json> yaml_number(std::string text) {
  if (text.empty() || !contains("+-.0123456789", text.substr(0, 1))) return std::nullopt;
  std::erase(text, '_');
  if (const auto integer = parse_prefixed_integer(text)) return Json(*integer);
  if (const auto large = parse_integer<std::uint64_t>(text)) return Json(*large);
  if (text.find_first_not_of("+-.0123456789eE") != std::string::npos) return std::nullopt;
  const char* end = text.data() + text.size();
  double number = 0;
  const auto parsed = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, number);
  if (parsed.ec != std::errc{} || parsed.ptr != end) return std::nullopt;
  return Json(number);
}

}  // namespace

std::optional<std::int64_t> parse_prefixed_integer(std::string_view text) {
  std::string sign;
  if (text.starts_with('-')) sign = "-";
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  int base = text.starts_with('0') ? 8 : 10;
  for (const auto& [prefix, its_base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
    if (to_lower(text.substr(0, 2)) != prefix) continue;
    text.remove_prefix(2);
    base = its_base;
    break;
  }
  if (text.starts_with('-')) return std::nullopt;
  return parse_integer<std::int64_t>(sign.append(text), base);
}

Json yaml_to_json(const YamlNode& node) {
  Json json;
  switch (node.kind) {
    case YamlNode::Kind::null: break;
    case YamlNode::Kind::scalar:
      if (!node.plain) return node.text;
      if (const auto boolean = yaml_boolean(node.text)) return *boolean;
      return yaml_number(node.text).value_or(node.text);
    case YamlNode::Kind::list:
      json = Json::array();
      for (const YamlNode& item : node.items) json.push_back(yaml_to_json(item));
      break;
    case YamlNode::Kind::map:
      json = Json::object();
      for (const YamlPair& pair : node.pairs) json[pair.key] = yaml_to_json(pair.value);
      break;
  }
  return json;
}

}  // namespace podstage
