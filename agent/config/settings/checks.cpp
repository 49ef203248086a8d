#include <re2/re2.h>

#include "base/text.h"
#include "config/settings/keys.h"
#include "config/settings/value_reader.h"

// Faults that no single value's parser sees.
namespace podstage {
namespace {

// As Kubernetes spells them.
const std::vector<std::string_view> tls_versions{"VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"};
const std::vector<std::string_view> tls_cipher_suites{
    "TLS_AES_128_GCM_SHA256",
    "TLS_AES_256_GCM_SHA384",
    "TLS_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
    "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
    "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305",
    "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_ECDSA_WITH_RC4_128_SHA",
    "TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
    "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305",
    "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_RSA_WITH_RC4_128_SHA",
    "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
    "TLS_RSA_WITH_AES_128_CBC_SHA",
    "TLS_RSA_WITH_AES_128_CBC_SHA256",
    "TLS_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_RSA_WITH_AES_256_CBC_SHA",
    "TLS_RSA_WITH_AES_256_GCM_SHA384",
    "TLS_RSA_WITH_RC4_128_SHA",
};

void check_shell_expressions(ValueReader& reader, const Settings& settings, const Key& key, const Values& values) {
  static const RE2 expression(R"(\$\(.*\)|\$\{.*\}|\$[A-Z][A-Z_]+|(^|[="])\$[a-z_]+"?$|`.+`|\{\{.+\}\})");
  // The kubelet does expand $(NAME) in a pod that has that variable.
  const auto is_pod_variable = [&](const Value& value) {
    return std::ranges::any_of(all_components, [&](Component component) {
      return contains(key.name, name_of(component)) &&
             std::ranges::any_of(settings.of(component).extra_env, [&](const Variable& variable) {
               return contains(value.text, fmt::format("$({})", variable.name));
             });
    });
  };
  for (const Value& value : values) {
    if (value.text.find_first_of("$`{") == std::string::npos || !RE2::PartialMatch(value.text, expression) ||
        is_pod_variable(value)) {
      continue;
    }
    reader.reject(Severity::warning, key.name, value, "holds a shell expression or template that nothing will expand",
                  "have the script that writes this file put the value in");
  }
}

// Valid YAML that says something else than it seems to.
void check_typing(ValueReader& reader, const Key& key, const Value& value) {
  static const RE2 further_item(R"(\s(--[a-z]|- )|\n|^-\w\S* -)");
  if (key.type == KeyType::list && value.text.find_first_of(" \n") != std::string::npos &&
      RE2::PartialMatch(value.text, further_item)) {
    reader.reject(Severity::warning, key.name, value, "is one item, but looks like several",
                  "start a line with `- ` for each item, and indent those lines alike");
  }
  if (value.text.starts_with("“") || value.text.starts_with("‘")) {
    reader.reject(Severity::warning, key.name, value, "has curly quotes, which are part of the value",
                  "type straight quotes");
  }
}

void check_each_key(ValueReader& reader, const Settings& settings) {
  for (const Key& key : all_keys()) {
    const Values& values = reader.config().values(key.name);
    if (values.empty()) continue;
    const Value& last = values.back();
    if (key.feeds == feeds::nothing) {
      reader.report(Severity::note, key.name,
                    "this key has no effect: only RKE2 does this job, so it is not done on a node that podstage owns",
                    "");
    }
    if (const Strings choices = split(key.choices, ',');
        !key.choices.empty() && !last.text.empty() && !has_item(choices, last.text)) {
      reader.reject(Severity::error, key.name, last, "is not a known value", "use one of " + join(choices, ", "));
    }
    check_shell_expressions(reader, settings, key, values);
    for (const Value& value : values) check_typing(reader, key, value);
  }
}

void check_conflicts(ValueReader& reader, const Settings& settings) {
  const auto is_on = [&](std::string_view key) {
    return find_key(key)->type == KeyType::boolean ? reader.flag(key) : !reader.text(key).empty();
  };
  for (const auto& [key, needed] :
       {std::pair{"cloud-provider-config", "cloud-provider-name"}, {"cluster-reset-restore-path", "cluster-reset"}}) {
    if (is_on(key) && !is_on(needed)) {
      reader.report(Severity::error, key, fmt::format("this needs {}", needed), "set that too, or remove this");
    }
  }
  for (const auto& [key, other] : {std::pair{"cloud-provider-name", "node-external-ip"},
                                   {"cloud-provider-config", "node-external-ip"},
                                   {"disable-apiserver", "datastore-endpoint"}}) {
    if (is_on(key) && is_on(other)) {
      reader.report(Severity::error, key,
                    fmt::format("this cannot be used with {} ({})", other, describe(settings.origin(other).value())),
                    "remove one of the two");
    }
  }
  if (settings.profile == Profile::cis && reader.text("protect-kernel-defaults") == "false") {
    reader.report(Severity::error, "protect-kernel-defaults", "this cannot be false with profile cis", "remove it");
  }
  if (!reader.flag("secrets-encryption")) {
    reader.report(Severity::warning, "secrets-encryption", "false is ignored: Secrets are always encrypted",
                  "remove it");
  }
}

void check_cluster(ValueReader& reader, const Settings& settings) {
  static const RE2 plugins("(multus,)?(calico|canal|cilium|flannel|none)");
  if (const std::string cni = join(settings.cni, ","); !cni.empty() && !RE2::FullMatch(cni, plugins)) {
    reader.report(Severity::error, "cni", fmt::format("{:?} is not a choice of plugins that RKE2 has", cni),
                  "name one of calico, canal, cilium, flannel and none, after multus if you want that too");
  }
  static const RE2 port_range(R"(\d+([-+]\d+)?)");
  if (!RE2::FullMatch(settings.service_node_port_range, port_range)) {
    reader.report(Severity::error, "service-node-port-range",
                  fmt::format("{:?} is not a range of ports", settings.service_node_port_range),
                  "write one such as 30000-32767");
  }
  if (reader.config().role == Role::agent && reader.text("server").empty()) {
    reader.report(Severity::warning, "server", "an agent cannot join a cluster without this key",
                  "add `server: https://HOST:9345`");
  }
  static const RE2 long_token(R"((?s)K10([0-9a-f]{64})?::(.*:.+|[a-z0-9]{6}\.[a-z0-9]{16}))");
  for (const std::string_view key : {"token", "agent-token"}) {
    if (const std::string token = reader.text(key); token.starts_with("K10") && !RE2::FullMatch(token, long_token)) {
      reader.report(Severity::warning, key, "this starts with K10 but is not a complete token, so RKE2 would refuse it",
                    "copy all of server/token: K10<64 hex digits>::<user>:<password>");
    }
  }
}

void check_tls_arguments(ValueReader& reader, const Arguments& arguments) {
  for (const Argument& argument : arguments) {
    const bool is_version = argument.name == "tls-min-version";
    if (!is_version && argument.name != "tls-cipher-suites") continue;
    const auto& known = is_version ? tls_versions : tls_cipher_suites;
    for (const std::string& piece : split(argument.value, ',')) {
      const std::string_view name = trim(piece);
      if (name.empty() || has_item(known, name)) continue;
      reader.report(Severity::error, argument.key, argument.origin,
                    fmt::format("{:?} is not a value of {}", name, argument.name),
                    fmt::format("use one such as {}", nearest_word(name, known).value_or(known[2])));
    }
  }
}

}  // namespace

void check_settings(ValueReader& reader, const Settings& settings) {
  check_each_key(reader, settings);
  check_conflicts(reader, settings);
  check_cluster(reader, settings);
  check_tls_arguments(reader, settings.of(Component::kube_apiserver).arguments);
}

}  // namespace podstage
