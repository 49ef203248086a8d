#include "reconcile/plan/causes.h"

#include <algorithm>

#include "base/text.h"
#include "config/settings/keys.h"
#include "node/daemons/daemon_facts.h"
#include "peers/systemd/units.h"

namespace podstage {
namespace {

Values values_missing_from(const Values& values, const Values& others) {
  Values missing = values;
  std::erase_if(missing, [&](const Value& value) {
    return std::ranges::any_of(others, [&](const Value& other) { return other.text == value.text; });
  });
  return missing;
}

void add_setting_causes(Causes& causes, const std::string& key, const Values& before, const Values& after) {
  const Values added = values_missing_from(after, before);
  const Values removed = added.empty() ? values_missing_from(before, after) : Values{};
  for (const Value& value : added) {
    causes.push_back({.name = key, .value = masked_value(key, value.text), .origin = value.origin});
  }
  for (const Value& value : removed) {
    causes.push_back({.name = key, .value = masked_value(key, value.text), .removed = true, .origin = value.origin});
  }
  if (added.empty() && removed.empty() && !after.empty()) {  // Only the order, or a repetition.
    causes.push_back({.name = key, .origin = after.back().origin});
  }
}

void add_daemon_causes(Causes& causes, const Daemon& before, const Daemon& after) {
  if (before == after) return;
  for (const auto& [one, other] : {std::pair{&after, &before}, std::pair{&before, &after}}) {
    for (const OperatorFile& file : one->operator_files) {
      const Cause cause{.kind = Cause::Kind::file, .name = file.path, .origin = Origin{file.path}};
      if (!has_item(other->operator_files, file)) add_once(causes, cause);
    }
  }
  if (after.unit == containerd_unit && !same_registry_credentials(before, after)) {
    causes.push_back({.kind = Cause::Kind::host, .name = "registry credentials"});
  }
  // Settings and proxies change these too, and then say more.
  if (causes.empty() &&
      ((after.unit == containerd_unit && before.argv != after.argv) || before.environment != after.environment)) {
    causes.push_back({.kind = Cause::Kind::host, .name = "environment variables"});
  }
}

// With an empty `component`, for the whole node.
Causes differences(std::string_view component, const NodeSpec& before, const NodeSpec& after) {
  Causes causes;
  if (before.release != after.release) {
    const Values& named = after.merged.values("podstage-release");
    causes.push_back({.kind = Cause::Kind::release, .name = "release", .value = after.release.version.text()});
    if (!named.empty()) causes.back().origin = named.back().origin;
  }
  const Strings keys = changed_keys(before.merged, after.merged);
  for (const std::string& key : keys) {
    if (key == "podstage-release" || !(component.empty() || key_feeds(key, component))) continue;
    add_setting_causes(causes, key, before.merged.values(key), after.merged.values(key));
  }
  const auto add_host = [&](bool differs, std::string name, std::string value) {
    if (differs) causes.push_back({.kind = Cause::Kind::host, .name = std::move(name), .value = std::move(value)});
  };
  add_host(before.merged.role != after.merged.role, "role", std::string(name_of(after.merged.role)));
  add_host(before.host.node_name != after.host.node_name && !has_item(keys, "node-name"), "host name",
           after.host.node_name);
  add_host(before.host.addresses != after.host.addresses && !has_item(keys, "node-ip"), "host address",
           comma_joined(after.host.addresses));
  add_host(before.proxies != after.proxies, "proxy variables", "");
  for (const Daemon& daemon : after.daemons) {
    const Daemon* last = before.daemon(daemon.name);
    if (last != nullptr && (component.empty() || component == daemon.name)) add_daemon_causes(causes, *last, daemon);
  }
  return causes;
}

// What a program would print of this cause when it refuses it: a path, or a flag's name or value.
Strings telltales(const Cause& cause) {
  if (cause.kind == Cause::Kind::file || cause.kind == Cause::Kind::renewal) return {cause.name};
  const std::string_view item =
      std::string_view(cause.value).substr(std::min(cause.value.find_first_not_of('-'), cause.value.size()));
  const auto parts = cut(item, '=');
  Strings words = parts ? Strings{std::string(parts->first), std::string(parts->second)} : Strings{std::string(item)};
  constexpr std::size_t shortest = 5;  // "v", "2" and "true" are in any log.
  std::erase_if(words, [](const std::string& word) { return word.size() < shortest || word == "false"; });
  return words;
}

}  // namespace

std::string Cause::text() const {
  if (kind == Kind::file) return name + " changed";
  if (kind == Kind::renewal) return name + " is renewed";
  if (kind == Kind::dependency) return name + " restarts";
  std::string text = value.empty() ? name : fmt::format("{}: {}", name, value);
  if (removed) text += " removed";
  return origin ? fmt::format("{} ({}{})", text, removed ? "was at " : "", describe(*origin)) : text;
}

Causes causes_between(const NodeSpec& before, const NodeSpec& after) { return differences({}, before, after); }

Causes causes_for(std::string_view component, const NodeSpec& before, const NodeSpec& after) {
  return differences(component, before, after);
}

Causes causes_in_manifest(const DesiredNode& node, const StaticPod& pod, std::string_view manifest) {
  Causes causes;
  if (!contains(manifest, pod.image.qualified())) {
    const std::string key = node.config.image_key(pod.name);
    causes.push_back(key.empty() ? Cause{Cause::Kind::release, "release", node.config.release.version.text()}
                                 : Cause{.name = key, .origin = node.config.settings.origin(key)});
  }
  for (const Argument& argument : pod.arguments) {
    const auto origin = argument.origin ? argument.origin : node.config.settings.origin(argument.key);
    if (!origin || contains(manifest, argument.flag())) continue;
    causes.push_back({.name = argument.key,
                      .value = masked_value(argument.key, argument.name + '=' + argument.value),
                      .origin = origin});
  }
  return causes;
}

Causes blame(const Causes& causes, const Strings& last_lines) {
  const std::string said = join(last_lines, "\n");
  Causes named = causes;
  std::erase_if(named, [&](const Cause& cause) {
    const Strings words = telltales(cause);
    return std::ranges::none_of(words, [&](const std::string& word) { return contains(said, word); });
  });
  return named.empty() ? causes : named;
}

}  // namespace podstage
