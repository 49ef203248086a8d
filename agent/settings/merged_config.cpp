#include "settings/merged_config.h"

#include <re2/re2.h>

#include "base/json.h"
#include "settings/keys.h"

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

std::string masked_value(std::string_view key, std::string_view text) {
  static const RE2 url_password(R"((://[^:/@\s]*:)\S+@)");
  // A path, true or false after such a name is no secret.
  static const RE2 named_secret(R"((?is)(^|[?&\s])([\w.+-]*(?:password|passwd|secret|token|(?:secret|access|api)[_-]?key)[+-]?[= ])[^/].*)");
  static const RE2 switched(".*=(true|false)");
  const Key* found = find_key(key);
  if (found != nullptr && found->secret && !text.empty()) return "********";
  std::string masked(text);
  RE2::GlobalReplace(&masked, url_password, R"(\1********@)");
  if (!RE2::FullMatch(masked, switched) || key == "datastore-endpoint") {
    RE2::Replace(&masked, named_secret, R"(\1\2********)");
  }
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
