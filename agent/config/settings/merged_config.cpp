#include "config/settings/merged_config.h"

#include "base/json.h"
#include "base/secrets.h"
#include "config/settings/keys.h"

namespace podstage {
namespace {

Json values_to_json(const Values& values) {
  Json list = Json::array();
  for (const Value& value : values) list.push_back({{"text", value.text}, {"origin", value.origin}});
  return list;
}

Values values_from_json(const Json& list) {
  Values values;
  for (const Json& value : list) values.push_back({value.at("text"), value.at("origin")});
  return values;
}

}  // namespace

const Values& MergedConfig::values(std::string_view key) const {
  static const Values none;
  const auto setting = settings.find(key);
  return setting == settings.end() ? none : setting->second.values;
}

KeyValues flags_of(const MergedConfig& config) {
  std::map<std::string_view, std::size_t> file_places;
  for (const std::string& file : config.files) file_places.emplace(file, file_places.size());
  std::multimap<std::pair<std::size_t, int>, KeyValues::value_type> from_files;
  KeyValues from_flags;
  for (const auto& [key, setting] : config.settings) {
    std::optional<std::pair<std::size_t, int>> first;
    Values values;
    for (const Assignment& step : setting.history) {
      if (step.origin.file.starts_with("--")) {
        for (const Value& value : step.values) from_flags.emplace_back(key, value.text);
      } else if (const auto file = file_places.find(step.origin.file); file != file_places.end()) {
        first = first.value_or(std::pair{file->second, step.origin.line});
        if (!step.appends) values.clear();
        values.insert(values.end(), step.values.begin(), step.values.end());
      }
    }
    for (const Value& value : values) from_files.insert({first.value_or(std::pair{0, 0}), {key, value.text}});
  }
  KeyValues flags;
  for (auto& [place, flag] : from_files) flags.push_back(std::move(flag));
  flags.insert(flags.end(), from_flags.begin(), from_flags.end());
  return flags;
}

Strings changed_keys(const MergedConfig& before, const MergedConfig& after) {
  Strings changed;
  for (const Key& key : all_keys()) {
    if (!std::ranges::equal(before.values(key.name), after.values(key.name), {}, &Value::text, &Value::text)) {
      changed.emplace_back(key.name);
    }
  }
  return changed;
}

MergedConfig without_secrets(MergedConfig config) {
  for (const Key& key : all_keys()) {
    if (key.secret) config.settings.erase(std::string(key.name));
  }
  return config;
}

MergedConfig with_secrets(MergedConfig config, const MergedConfig& source) {
  for (const auto& [name, setting] : source.settings) {
    if (const Key* key = find_key(name); key != nullptr && key->secret) config.settings[name] = setting;
  }
  return config;
}

std::string masked_value(std::string_view key, std::string_view text) {
  const Key* found = find_key(key);
  if (found != nullptr && found->secret && !text.empty()) return std::string(hidden_secret);
  // `--name value` is hidden as `--name=value` would be.
  std::string masked(text);
  const std::size_t gap = text.find_first_of("= \t");
  if (gap != std::string_view::npos) masked[gap] = '=';
  masked = mask_assignment(std::move(masked));
  if (gap < masked.size() && masked[gap] == '=') masked[gap] = text[gap];
  return masked;
}

void to_json(Json& json, const MergedConfig& config) {
  json = {{"role", name_of(config.role)}, {"files", config.files}, {"settings", Json::object()}};
  for (const auto& [key, setting] : config.settings) {
    Json history = Json::array();
    for (const Assignment& step : setting.history) {
      history.push_back({{"origin", step.origin}, {"appends", step.appends}, {"values", values_to_json(step.values)}});
    }
    json["settings"][key] = {{"values", values_to_json(setting.values)}, {"history", std::move(history)}};
  }
}

void from_json(const Json& json, MergedConfig& config) {
  config = {.role = json.at("role") == "agent" ? Role::agent : Role::server, .files = json.at("files")};
  for (const auto& [key, stored] : json.at("settings").items()) {
    Setting& setting = config.settings[key];
    setting.values = values_from_json(stored.at("values"));
    for (const Json& step : stored.at("history")) {
      setting.history.push_back({step.at("origin"), step.at("appends"), values_from_json(step.at("values"))});
    }
  }
}

}  // namespace podstage
