#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>

#include "base/result.h"

namespace podstage {

struct YamlPair;

// A YAML value as it was written, with aliases and merge keys resolved.
struct YamlNode {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  int line = 0;
  std::string text;             // Of a scalar, never retyped: 0644 stays "0644".
  bool plain = false;           // A scalar without quotes or a tag, to which YAML gives a type.
  std::vector<YamlNode> items;  // Of a list.
  std::vector<YamlPair> pairs;  // Of a map, in reading order and with duplicates.

  // The last value of `key`, or nullptr.
  [[nodiscard]] const YamlNode* find(std::string_view key) const;
};

struct YamlPair {
  std::string key;
  int line = 0;
  YamlNode value;
  bool merged = false;  // Brought in by `<<`.
};

// Bytes and nodes count what aliases expand to as well.
struct YamlLimits {
  std::size_t bytes = std::size_t{1} << 20;
  std::size_t nodes = 100'000;
  std::size_t depth = 100;
};

// The documents that are not empty. Reads JSON too, and UTF-16 with a byte order mark. `name` is for errors, which
// never quote the text.
[[nodiscard]] Result<std::vector<YamlNode>> parse_yaml(std::string_view text, const std::string& name,
                                                       const YamlLimits& limits = {});

// Plain scalars get the types of YAML 1.1, as in Kubernetes and RKE2: `no` is false and 0644 is 420.
[[nodiscard]] nlohmann::json yaml_to_json(const YamlNode& node);

// As YAML 1.1 and Go's flags read one: with a sign, and 0x, 0o, 0b or a leading 0 for the base.
[[nodiscard]] std::optional<std::int64_t> parse_prefixed_integer(std::string_view text);

// Block style with sorted keys. Every string reads back as that same string.
[[nodiscard]] std::string to_yaml(const nlohmann::json& value);

}  // namespace podstage
