#include "join/cluster_config.h"

#include <re2/re2.h>

#include <bit>

#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

// As Go's net.IPNet.
Json range_json(const Cidr& range) {
  std::string mask;
  for (int rest = range.prefix; mask.size() < range.network.size(); rest -= 8) {
    mask += static_cast<char>(0xff00 >> std::clamp(rest, 0, 8));
  }
  return {{"IP", range.network.text()}, {"Mask", to_base64(mask)}};
}

std::string range_text(const Json& range) {
  int prefix = 0;
  for (const char byte : from_base64(text_at(range, "/Mask")).value_or(""))
    prefix += std::popcount(static_cast<std::uint8_t>(byte));
  return fmt::format("{}/{}", text_at(range, "/IP"), prefix);
}

// "30000-32767", "30000+2767" or "30000".
Json port_range_json(const std::string& text) {
  static const RE2 pattern(R"((\d+)([-+]?)(\d*))");
  int base = 0;
  std::string sign;
  std::string rest;
  RE2::FullMatch(text, pattern, &base, &sign, &rest);
  const int second = parse_integer<std::uint16_t>(rest).value_or(0);
  return {{"Base", base}, {"Size", (sign == "-" ? second - base : second) + 1}};
}

}  // namespace

std::string encode_cluster_config(const NodeConfig& server) {
  const Settings& settings = server.settings;
  Json json{{"HTTPSPort", api_port},
            {"SupervisorPort", supervisor_port},
            {"ClusterDomain", settings.cluster_domain},
            {"ServiceNodePortRange", port_range_json(settings.service_node_port_range)},
            {"EgressSelectorMode", name_of(settings.egress_mode)},
            {"SystemDefaultRegistry", settings.system_default_registry},
            {"DisableKubeProxy", !server.runs(Component::kube_proxy)},
            {"DisableCCM", !server.builtin_cloud_controller()},
            {"EncryptProvider", settings.encryption_provider == EncryptionProvider::aescbc ? "aescbc" : "secretbox"},
            // K3s has keys for these three, and RKE2 has not.
            {"EncryptSecrets", true},
            {"DisableNPC", true},
            {"FlannelBackend", "none"}};
  for (const Cidr& range : server.cluster_cidrs()) json["ClusterIPRanges"].push_back(range_json(range));
  for (const Cidr& range : server.service_cidrs()) json["ServiceIPRanges"].push_back(range_json(range));
  for (const IpAddress& address : server.cluster_dns()) json["ClusterDNSs"].push_back(address.text());
  for (const std::string name : {"ClusterIPRange", "ServiceIPRange", "ClusterDNS"})
    json[name] = Json(json[name + 's'][0]);
  return pretty_json(json);
}

Result<KeyValues> decode_cluster_config(std::string_view text) {
  const Json json = TRY(parse_json(text, "the cluster's settings"));
  const auto joined = [&](const std::string& pointer, const auto& text_of) {
    Strings texts;
    for (const Json& item : value_at(json, pointer)) texts.push_back(text_of(item));
    return join(texts, ",");
  };
  KeyValues values{{"cluster-cidr", joined("/ClusterIPRanges", range_text)},
                   {"service-cidr", joined("/ServiceIPRanges", range_text)},
                   {"cluster-dns", joined("/ClusterDNSs", [](const Json& item) { return text_at(item, ""); })},
                   {"cluster-domain", text_at(json, "/ClusterDomain")},
                   {"egress-selector-mode", text_at(json, "/EgressSelectorMode")},
                   {"disable-kube-proxy", fmt::to_string(value_at(json, "/DisableKubeProxy") == true)},
                   {"disable-cloud-controller", fmt::to_string(value_at(json, "/DisableCCM") == true)}};
  if (const std::string registry = text_at(json, "/SystemDefaultRegistry"); !registry.empty()) {
    values.emplace_back("system-default-registry", registry);
  }
  // A bad value would otherwise be stored, and make every later start fail.
  MergedConfig merged;
  for (const auto& [key, value] : values) {
    if (value.empty()) return fail(fmt::format("the cluster's settings have no {}", key));
    merged.settings[key].values = {{value, {"the cluster's settings"}}};
  }
  TRY(require_no_errors(interpret(merged).diagnostics));
  return values;
}

Result<> compare_cluster_config(const NodeConfig& server, std::string_view text, const std::string& other) {
  const auto shared_in = [](std::string_view reply) -> Result<KeyValues> {
    KeyValues values = TRY(decode_cluster_config(reply));
    std::erase_if(values, [](const auto& value) {
      return value.first == "disable-kube-proxy" || value.first == "system-default-registry";
    });
    values.emplace_back("secrets-encryption-provider", text_at(TRY(parse_json(reply, {})), "/EncryptProvider"));
    return values;
  };
  const KeyValues own = TRY(shared_in(encode_cluster_config(server)));
  const KeyValues theirs = TRY(shared_in(text));
  Error error{.remedy = "give these keys the same values on all servers"};
  for (std::size_t index = 0; index < own.size(); ++index) {
    const auto& [key, value] = theirs[index];
    if (value.empty() || value == own[index].second) continue;  // An older release does not tell each.
    if (!error.origin) error.origin = server.settings.origin(key);
    error.problem += fmt::format("{}{} is {:?} here, but {:?} on the server {}", error.problem.empty() ? "" : "; ", key,
                                 own[index].second, value, other);
  }
  return error.problem.empty() ? Result<>{} : fail(error);
}

}  // namespace podstage
