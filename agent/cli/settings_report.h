#pragma once

#include "base/json.h"
#include "cli/command.h"
#include "config/settings/keys.h"
#include "config/settings/merged_config.h"
#include "log/log.h"

// What the commands that print settings or their faults share.
namespace podstage {

inline constexpr Option secrets_option{.name = "--show-secrets", .help = "Print tokens and passwords too"};

// A value of `key` as this invocation may print it.
[[nodiscard]] inline std::string shown_text(const Invocation& invocation, std::string_view key, std::string_view text) {
  return invocation.has(secrets_option) ? std::string(text) : masked_value(key, text);
}

// A list as an array of strings, a boolean as one, and the rest as a string. Null if there is no value.
[[nodiscard]] inline Json shown_values(const Invocation& invocation, const Key& key, const Values& values) {
  Strings texts;
  for (const Value& value : values) texts.push_back(shown_text(invocation, key.name, value.text));
  if (key.type == KeyType::list) return texts;
  if (texts.empty()) return {};
  return key.type == KeyType::boolean ? Json(texts.back() == "true") : Json(texts.back());
}

[[nodiscard]] inline Json findings_json(const Diagnostics& found) {
  Json problems = Json::array();
  for (const auto& [severity, error] : found) problems.emplace_back(error)["severity"] = name_of(severity);
  return problems;
}

inline void log_config_warnings(const Diagnostics& diagnostics) {
  for (const auto& [severity, error] : diagnostics) {
    if (severity == Severity::warning) logger().warning(event::none, error);
  }
}

}  // namespace podstage
