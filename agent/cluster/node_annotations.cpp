#include "cluster/node_annotations.h"

#include "base/crypto.h"
#include "base/json.h"
#include "base/secrets.h"
#include "config/settings/keys.h"
#include "node/pods/document.h"
#include "node/pods/side_files.h"

namespace podstage {
namespace {

// RKE2 hashes this text, so it is spelt as Go would.
std::string go_json(const Json& value) {
  std::string text;
  for (const char letter : value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace)) {
    text += letter == '<' || letter == '>' || letter == '&' ? fmt::format("\\u{:04x}", static_cast<int>(letter))
                                                            : std::string(1, letter);
  }
  return text;
}

std::string node_arguments(const NodeConfig& config) {
  Strings words{std::string(name_of(config.role))};
  for (const auto& [key, value] : config.settings.as_flags) {
    if (!key.starts_with("podstage-")) words.insert(words.end(), {"--" + key, masked_value(key, value)});
  }
  return go_json(words);
}

std::string node_environment(const NodeConfig& config) {
  Json variables = Json::object();
  for (const Variable& variable : config.environment) {
    if (!variable.name.starts_with("RKE2_")) continue;
    const auto is_its = [&](const Key& key) { return has_item(split(key.variables, ','), variable.name); };
    const auto key = std::ranges::find_if(all_keys(), is_its);
    variables[variable.name] =
        key != all_keys().end()
            ? masked_value(key->name, variable.value)
            : mask_assignment(variable.name + '=' + variable.value).substr(variable.name.size() + 1);
  }
  return go_json(variables);
}

}  // namespace

std::string annotation_of(const Json& object, const char* name) {
  const Json annotations = value_at(object, "/metadata/annotations");
  return annotations.is_object() ? annotations.value(name, "") : "";
}

Result<Json> node_annotations(const Root& root, const NodeConfig& config) {
  const Settings& settings = config.settings;
  const auto unless_empty = [](std::string_view text) { return text.empty() ? Json() : Json(text); };
  const std::string arguments = node_arguments(config);
  const std::string environment = node_environment(config);
  // The cloud controller initialises a node from the first five.
  Json annotations{{"rke2.io/hostname", config.host.node_name},
                   {"rke2.io/internal-ip", comma_joined(config.node_ips())},
                   {"rke2.io/external-ip", unless_empty(comma_joined(settings.node_external_ips))},
                   {"rke2.io/internal-dns", unless_empty(join(settings.node_internal_dns, ","))},
                   {"rke2.io/external-dns", unless_empty(join(settings.node_external_dns, ","))},
                   {annotation::arguments, arguments},
                   {"rke2.io/node-env", environment},
                   {"rke2.io/node-config-hash", sha256_base32(arguments + environment)}};
  if (config.is_server()) {
    const auto state = TRY(read_guarded(root, config.layout().cred() / "encryption-state.json"));
    annotations["rke2.io/encryption-config-hash"] = unless_empty(trim(state.value_or("")));
  }
  if (config.runs(Component::etcd)) {
    annotations[annotation::etcd_name] =
        unless_empty(TRY(read_guarded(root, etcd_name_file(config.layout()))).value_or(""));
    annotations[annotation::etcd_removed] = nullptr;  // A server that reaches its own API has joined again.
    annotations[annotation::etcd_address] = config.host.addresses.front().text();
  }
  return annotations;
}

}  // namespace podstage
