#include <set>

#include "base/layout.h"
#include "base/text.h"
#include "base/utf8.h"
#include "base/yaml/yaml.h"
#include "config/settings/config_files.h"
#include "config/settings/quantities.h"

namespace podstage {
namespace {

const Variable* first_variable(const Environment& environment, const Key& key) {
  for (const std::string& name : split(key.variables, ',')) {
    const auto last = std::find_if(environment.rbegin(), environment.rend(),
                                   [&](const Variable& variable) { return variable.name == name; });
    if (!name.empty() && last != environment.rend()) return &*last;
  }
  return nullptr;
}

// The one spelling of a value of this type, or what the value should have been.
tl::expected<std::string, std::string_view> normal_text(KeyType type, const std::string& text) {
  if (!is_utf8(text)) return tl::unexpected<std::string_view>("UTF-8 text");
  if (type == KeyType::boolean) {
    if (const auto value = parse_go_bool(text)) return fmt::to_string(*value);
    return tl::unexpected<std::string_view>("true or false");
  }
  if (type == KeyType::integer) {
    const auto number = parse_prefixed_integer(text);
    if (!number || !std::in_range<int>(*number)) return tl::unexpected<std::string_view>("a whole number");
    return std::to_string(*number);
  }
  if (type == KeyType::duration && !parse_go_duration(text)) {
    return tl::unexpected<std::string_view>("a duration with a unit, such as 90s or 1h30m");
  }
  return text;
}

// Rancher rewrites this file, so the remedy is never to edit it.
bool is_ranchers(const Origin& origin) { return origin.file.ends_with("/50-rancher.yaml"); }

// An audit policy or the like. It does no harm there if that is where a setting looks for it.
Diagnostic object_among_drop_ins(const MergedConfig& config, const Origin& object) {
  const bool is_named = std::ranges::any_of(config.settings, [&](const auto& setting) {
    return std::ranges::any_of(setting.second.values,
                               [&](const Value& one) { return contains(one.text, object.file); });
  });
  if (is_named) return {Severity::note, {object, "this file is a Kubernetes object, so it gives no settings"}};
  return {Severity::warning,
          {object, "this file is a Kubernetes object, which has no effect among the settings",
           "move it to server/manifests in the data folder, or name it in the setting that should read it"}};
}

class Merger {
 public:
  explicit Merger(MergedConfig& config) : config_(config) {}

  // The weakest layer: it shows only where nothing else leaves a value, and `key+` never extends it.
  void add_variable(const Key& key, const Variable& variable) {
    const bool empty = variable.value.empty();
    if (empty && key.type != KeyType::text && key.type != KeyType::boolean) return;
    const Origin origin{'$' + variable.name};
    const std::string text = empty && key.type == KeyType::boolean ? "false" : variable.value;
    const Assignment assignment = normalised(key, {.origin = origin, .values = {{text, origin}}});
    Setting& setting = config_.settings[std::string(key.name)];
    setting.history.insert(setting.history.begin(), assignment);
    if (setting.values.empty()) setting.values = assignment.values;
  }

  void add_from_file(const KeyAssignment& written) {
    const Key& key = *written.key;
    if (const auto [first, is_new] = spellings_.emplace(&key, written.by_alias); first->second != written.by_alias) {
      report(Severity::error, written.assignment.origin,
             fmt::format("{} is also written as its alias {}, which RKE2 refuses", key.name, key.alias),
             fmt::format("write {} everywhere", key.name));
    }
    const Assignment assignment = normalised(key, written.assignment);
    if (key.type != KeyType::list && assignment.values.size() > 1) {
      report(Severity::warning, assignment.origin, fmt::format("{} takes one value, so only the last counts", key.name),
             "write a single value");
    }
    report_losses(key, assignment);
    assign(key, assignment);
  }

  void add_flag(const Key& key, const std::string& text) {
    const Origin origin{fmt::format("--{}", key.name)};
    if (!key.is_for(config_.role)) {
      report(Severity::warning, origin, "this is a server's flag, which an agent ignores", "remove it");
      return;
    }
    assign(key, normalised(key, {.origin = origin, .appends = key.type == KeyType::list, .values = {{text, origin}}}));
  }

  void add_cluster_value(const Key& key, const std::string& text, const Origin& origin) {
    const bool appends = !from_cluster_.insert(&key).second;
    assign(key, normalised(key, {.origin = origin, .appends = appends, .values = {{text, origin}}}));
  }

 private:
  void report(Severity severity, const Origin& origin, std::string problem, std::string remedy) {
    config_.diagnostics.push_back({severity, {origin, std::move(problem), std::move(remedy)}});
  }

  // Without the values that do not fit the key's type.
  Assignment normalised(const Key& key, const Assignment& assignment) {
    Assignment result{.origin = assignment.origin, .appends = assignment.appends};
    for (const Value& value : assignment.values) {
      if (auto text = normal_text(key.type, value.text)) {
        result.values.push_back({std::move(*text), value.origin});
      } else {
        report(Severity::error, value.origin,
               fmt::format("{}: {:?} is not {}", key.name, masked_value(key.name, value.text), text.error()),
               fmt::format("write {}, or remove it to get the default", text.error()));
      }
    }
    return result;
  }

  void assign(const Key& key, const Assignment& assignment) {
    Setting& setting = config_.settings[std::string(key.name)];
    Values& values = setting.values;
    if (!assignment.appends) values.clear();
    values.insert(values.end(), assignment.values.begin(), assignment.values.end());
    if (key.type != KeyType::list && !values.empty()) values.erase(values.begin(), values.end() - 1);
    setting.history.push_back(assignment);
  }

  void report_losses(const Key& key, const Assignment& later) {
    const auto setting = config_.settings.find(key.name);
    const bool is_list = key.type == KeyType::list;
    if (setting == config_.settings.end() || (later.appends && (is_list || later.values.empty()))) return;
    const std::string append = fmt::format("write `{}+:` to add to the list", key.name);
    if (const Origin& earlier = setting->second.history.back().origin;
        earlier.file == later.origin.file && !later.appends) {
      report(Severity::warning, later.origin,
             fmt::format("{} is set twice in this file, so the duplicate replaces line {}", key.name, earlier.line),
             is_list ? "join the two lists, or " + append : "remove one of the two");
      return;
    }

    std::set<std::string_view> kept;
    for (const Value& value : later.values) kept.insert(value.text);
    Values lost;
    std::ranges::copy_if(setting->second.values, std::back_inserter(lost),
                         [&](const Value& value) { return !kept.contains(value.text); });
    if (lost.empty()) return;
    const auto ranchers = std::ranges::find_if(lost, is_ranchers, &Value::origin);
    const Value& example = ranchers != lost.end() ? *ranchers : lost.front();
    std::string problem = fmt::format(
        "{} {} {:?}{} from {}", key.name, is_list ? "replaces the whole list, which removes" : "shadows the value",
        masked_value(key.name, example.text), lost.size() > 1 ? " and " + counted(lost.size() - 1, "more item") : "",
        describe(example.origin));
    if (ranchers != lost.end()) problem += ", which Rancher manages";
    std::string remedy = is_list ? append : "set it in one file only";
    if (later.appends) remedy += "; `+` adds to lists, and never joins text";
    if (is_ranchers(later.origin)) {
      remedy = "Rancher rewrites this file, so move your value to a drop-in that sorts after it";
      if (is_list) remedy += ", and " + append;
    }
    report(Severity::warning, later.origin, std::move(problem), std::move(remedy));
  }

  MergedConfig& config_;
  std::map<const Key*, bool> spellings_;
  std::set<const Key*> from_cluster_;
};

}  // namespace

fs::path config_path(const ConfigSources& sources) {
  const Key& key = *find_key("config");
  const Variable* variable = first_variable(sources.environment, key);
  if (variable != nullptr && !variable->value.empty()) return variable->value;
  return sources.config.value_or(std::string(key.fallback));
}

MergedConfig read_config(const Root& root, Role role, const ConfigSources& sources) {
  const fs::path main_file = config_path(sources);
  ConfigFiles files = read_config_files(root, role, main_file);
  MergedConfig config{.role = role, .files = std::move(files.files), .diagnostics = std::move(files.diagnostics)};
  if (config.files.empty() && config.diagnostics.empty() && main_file != find_key("config")->fallback) {
    config.diagnostics.push_back(
        {Severity::warning, {Origin{main_file}, "there is no such file, nor any drop-in for it", "check the path"}});
  }

  Merger merger(config);
  for (const KeyAssignment& assignment : files.assignments) merger.add_from_file(assignment);
  for (const auto& [name, text] : sources.flags) {
    if (const Key* key = find_key(name)) merger.add_flag(*key, text);
  }
  for (const Key& key : all_keys()) {
    const Variable* variable = first_variable(sources.environment, key);
    if (variable != nullptr && key.is_for(role) && key.name != "config") merger.add_variable(key, *variable);
  }
  for (const auto& [name, text] : sources.cluster) {
    if (const Key* key = find_key(name)) merger.add_cluster_value(*key, text, Origin{sources.cluster_file});
  }
  for (const Origin& object : files.objects) config.diagnostics.push_back(object_among_drop_ins(config, object));
  return config;
}

}  // namespace podstage
