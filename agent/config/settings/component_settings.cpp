#include "base/text.h"
#include "config/settings/quantities.h"
#include "config/settings/value_reader.h"

// The keys that each static pod has: arguments, variables, mounts, resources and probes.
namespace podstage {
namespace {

Argument parse_argument(ValueReader& reader, std::string_view key, const Value& item) {
  Argument argument{.key = std::string(key), .origin = item.origin};
  std::string_view text = item.text;
  const std::size_t dashes = std::min(text.find_first_not_of('-'), text.size());
  text.remove_prefix(dashes);
  const std::size_t end = text.find_first_of("= \t");
  argument.name = text.substr(0, end);
  argument.value = end == std::string_view::npos ? "true" : text.substr(end + 1);

  const bool spaced = end != std::string_view::npos && text[end] != '=';
  if (spaced) {
    const std::string_view value = trim(argument.value);
    argument.value = std::string(value.starts_with('=') ? trim(value.substr(1)) : value);
    if (argument.name.ends_with(':')) argument.name.pop_back();
  }
  if (spaced || (dashes != 0 && dashes != 2 && key != "etcd-arg")) {
    reader.reject(Severity::warning, key, item, "is not name=value, so RKE2 would not pass it on as meant",
                  "write " + masked_value(key, argument.name + '=' + argument.value));
  }
  if (key != "etcd-arg" && (argument.name.ends_with('+') || argument.name.ends_with('-'))) {
    argument.merge = argument.name.ends_with('+') ? Argument::Merge::append : Argument::Merge::prepend;
    argument.name.pop_back();
  }
  return argument;
}

Environment read_extra_env(ValueReader& reader, const std::string& key) {
  Environment variables;
  for (const Value& item : reader.items(key)) {
    if (const auto parts = cut(item.text, '='); parts && !parts->first.empty()) {
      variables.push_back({std::string(parts->first), std::string(parts->second)});
    } else {
      reader.reject(Severity::warning, key, item, "is ignored", "write NAME=value");
    }
  }
  return variables;
}

std::vector<ExtraMount> read_extra_mounts(ValueReader& reader, const std::string& key) {
  constexpr std::array types{"DirectoryOrCreate", "Directory",  "FileOrCreate", "File", "Socket",
                             "CharDevice",        "BlockDevice"};
  std::vector<ExtraMount> mounts;
  const Values& items = reader.config().values(key);
  for (std::size_t position = 0; position < items.size(); ++position) {
    const Value& item = items[position];
    const Strings parts = split(item.text, ':');
    const std::string access = parts.size() > 2 ? to_lower(parts[2]) : "rw";
    if (parts.size() < 2 || parts.size() > 4 || parts[0].empty() || parts[1].empty() ||
        (parts.size() == 3 && access != "ro" && access != "rw")) {
      reader.reject(Severity::warning, key, item, "is ignored",
                    "write source:destination, then :ro or :rw if you wish");
      continue;
    }
    ExtraMount mount{.position = position, .source = parts[0], .destination = parts[1]};
    if (parts.size() == 3) mount.read_only = access == "ro";
    if (parts.size() == 4) {
      mount.type = parts[3];
      if (access == "ro") {
        reader.reject(Severity::warning, key, item, "is mounted read-write, as is any mount with a type",
                      "leave out the type");
      }
      if (!mount.type.empty() && !has_item(types, mount.type)) {
        reader.reject(Severity::warning, key, item, "has a type that the kubelet will refuse",
                      fmt::format("use one of {}", fmt::join(types, ", ")));
      }
    }
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

// Calls `use(component's settings, field, text, piece)` for each <component>-<field>=<text> of a control-plane-* key.
void for_each_field(ValueReader& reader, Settings& settings, std::string_view key, const Strings& fields,
                    const auto& use) {
  Strings names;
  for (const Component component : all_components) {
    for (const std::string& field : fields) names.push_back(fmt::format("{}-{}", name_of(component), field));
  }
  for (const Value& piece : reader.pieces(key, Severity::warning)) {
    const auto parts = cut(piece.text, '=');
    if (!parts) {
      reader.reject(Severity::error, key, piece, "is not name=value", fmt::format("write {}=...", names.front()));
    } else if (const auto name = std::ranges::find(names, parts->first); name != names.end()) {
      const auto index = static_cast<std::size_t>(name - names.begin());
      use(settings.components.at(index / fields.size()), fields[index % fields.size()], parts->second, piece);
    } else {
      const auto nearest = nearest_word(parts->first, {names.begin(), names.end()});
      reader.reject(Severity::warning, key, piece, "has an unknown name and is ignored",
                    nearest ? fmt::format("did you mean {}?", *nearest) : "use a name such as " + names.front());
    }
  }
}

void read_resources(ValueReader& reader, Settings& settings, std::string_view key,
                    ComponentSettings::Resources ComponentSettings::*resources) {
  for_each_field(
      reader, settings, key, {"cpu", "memory"},
      [&](ComponentSettings& component, const std::string& field, std::string_view text, const Value& piece) {
        const auto quantity = (component.*resources)[field] = parse_quantity(text);
        if (quantity || text.empty()) return;
        reader.reject(Severity::warning, key, piece, "is not a quantity, so the pod gets none, not even the default",
                      "write a quantity such as 500m or 1Gi");
      });
}

void read_probes(ValueReader& reader, Settings& settings) {
  constexpr std::string_view key = "control-plane-probe-configuration";
  const std::map<std::string_view, std::string> timings{{"initial-delay-seconds", "initialDelaySeconds"},
                                                        {"timeout-seconds", "timeoutSeconds"},
                                                        {"period-seconds", "periodSeconds"},
                                                        {"failure-threshold", "failureThreshold"}};
  Strings fields;
  for (const std::string_view probe : {"liveness", "readiness", "startup"}) {
    for (const auto& [timing, name] : timings) fields.push_back(fmt::format("{}-{}", probe, timing));
  }
  for_each_field(
      reader, settings, key, fields,
      [&](ComponentSettings& component, const std::string& field, std::string_view text, const Value& piece) {
        const auto [probe, timing] = cut(field, '-').value();
        if (const auto number = parse_integer<int>(text); number && *number >= 0) {
          component.probes[fmt::format("{}Probe", probe)][timings.at(timing)] = *number;
        } else {
          reader.reject(Severity::error, key, piece, "does not end in a whole number",
                        "write a number from 0 up, without a unit");
        }
      });
}

}  // namespace

Arguments read_arguments(ValueReader& reader, std::string_view key) {
  Arguments arguments;
  const Values items = reader.items(key);
  for (auto item = items.begin(); item != items.end(); ++item) {
    Argument argument = parse_argument(reader, key, *item);
    const bool bare = item->text.find_first_of("= \t") == std::string::npos;
    if (argument.name.empty()) {
      reader.reject(Severity::warning, key, *item, "has no name and is ignored", "write name=value");
      continue;
    }
    if (bare && key == "etcd-arg") {
      reader.reject(Severity::warning, key, *item, "has no value and is ignored", "write " + argument.name + "=true");
      continue;
    }
    if (bare && key == "kubelet-arg" && item + 1 != items.end()) {
      if (argument.name == "config" || argument.name == "config-dir") {
        argument.value = (++item)->text;
      } else {
        reader.reject(Severity::warning, key, *item, "has no value, so RKE2 would lose the item after it",
                      "write " + argument.name + "=true");
      }
    }
    arguments.push_back(std::move(argument));
  }
  return arguments;
}

void read_components(ValueReader& reader, Settings& settings) {
  struct Keys {
    std::string_view disable;
    std::string_view arguments;
  };
  constexpr std::array<Keys, all_components.size()> keys{{
      {"disable-etcd", "etcd-arg"},
      {"disable-apiserver", "kube-apiserver-arg"},
      {"disable-controller-manager", "kube-controller-manager-arg"},
      {"disable-scheduler", "kube-scheduler-arg"},
      {"disable-cloud-controller", "kube-cloud-controller-manager-arg"},
      {"disable-kube-proxy", "kube-proxy-arg"},
  }};
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::string name(name_of(all_components[i]));
    settings.components[i] = {.disabled = reader.flag(keys[i].disable),
                              .image = read_image(reader, name + "-image"),
                              .arguments = read_arguments(reader, keys[i].arguments),
                              .extra_env = read_extra_env(reader, name + "-extra-env"),
                              .extra_mounts = read_extra_mounts(reader, name + "-extra-mount")};
  }
  read_resources(reader, settings, "control-plane-resource-requests", &ComponentSettings::requests);
  read_resources(reader, settings, "control-plane-resource-limits", &ComponentSettings::limits);
  read_probes(reader, settings);
}

}  // namespace podstage
