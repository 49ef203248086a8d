#include "node/pods/etcd_config.h"

#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"
#include "base/yaml/yaml.h"
#include "config/release/differences.h"
#include "config/release/program_names.h"
#include "config/settings/quantities.h"
#include "node/pods/document.h"
#include "node/pods/side_files.h"

namespace podstage {
namespace {

std::string etcd_urls(std::string_view scheme, IpAddresses addresses, int port) {
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  Strings urls;
  for (const IpAddress& address : addresses) urls.push_back(fmt::format("{}://{}:{}", scheme, address.host(), port));
  return join(urls, ",");
}

Json transport_security(const Layout& layout, const std::string& certificate, const char* authority) {
  const fs::path tls = layout.tls() / "etcd";
  return {{"cert-file", tls / (certificate + ".crt")},
          {"key-file", tls / (certificate + ".key")},
          {"trusted-ca-file", tls / authority},
          {"client-cert-auth", true}};
}

std::optional<Strings> as_yaml_list(const std::string& text) {
  const auto documents = parse_yaml(text, "etcd-arg");
  if (!documents) return std::nullopt;
  if (documents->empty()) return Strings{};
  if (documents->front().kind != YamlNode::Kind::list) return std::nullopt;
  Strings items;
  for (const YamlNode& item : documents->front().items) {
    if (item.kind == YamlNode::Kind::list || item.kind == YamlNode::Kind::map) return std::nullopt;
    items.push_back(item.text);
  }
  return items;
}

// By the first of RKE2's rules that fits.
Json as_rke2_types(const Argument& argument) {
  const std::string& text = argument.value;
  if (const auto number = parse_integer<std::int64_t>(text.substr(text.starts_with('+') ? 1 : 0))) return *number;
  for (const char* word : {"time", "duration", "interval", "retention"}) {
    if (!contains(to_lower(argument.name), word)) continue;
    if (const auto duration = parse_go_duration(text)) return format_go_duration(*duration);
  }
  if (const auto items = as_yaml_list(text)) return *items;
  if (const std::string lower = to_lower(text); lower == "true" || lower == "false") return lower == "true";
  return text;
}

// etcd exits on a value of another type than its field's, and RKE2's rules go by the look of the value.
Json typed_etcd_value(const ProgramNames& fields, const Argument& argument) {
  const std::string& text = argument.value;
  Json value = as_rke2_types(argument);
  const KnownName* field = fields.find(argument.name);
  const std::string_view type = field != nullptr ? field->type : "any";
  if (type == "text" && !value.is_string()) return text;
  if (type == "list" && !value.is_array()) return split(text, ',');
  if (const auto flag = parse_go_bool(text); flag && type == "bool") return *flag;
  if (const auto duration = parse_go_duration(text); duration && type == "duration") return duration->count();
  return value;
}

}  // namespace

std::string etcd_member_name(const NodeConfig& config, const PodFacts& facts) {
  if (const auto name = facts.files.find(etcd_name_file(config.layout())); name != facts.files.end()) {
    return name->second;
  }
  // Derived, not drawn, so that a preview shows what the first start will write.
  const std::string& name = config.host.base_name;
  return fmt::format("{}-{}", name, sha256_hex(name + ' ' + config.host.addresses.front().text()).substr(0, 8));
}

Json etcd_initial_values(const NodeConfig& config, const PodFacts& facts) {
  const std::string url = own_peer_url(config);
  const Roster roster = config.settings.server ? facts.roster.value_or(Roster{}) : Roster{};
  Strings cluster;
  for (const EtcdMember& member : roster.others()) {
    for (const std::string& peer_url : member.peer_urls) cluster.push_back(fmt::format("{}={}", member.name, peer_url));
  }
  cluster.push_back(fmt::format("{}={}", etcd_member_name(config, facts), url));
  const bool is_first = !config.settings.server || roster.members.size() == 1;
  Json values{{"initial-advertise-peer-urls", url},
              {"initial-cluster", join(cluster, ",")},
              {"initial-cluster-state", is_first ? "new" : "existing"}};
  if (!facts.etcd_has_data) return values;

  Json recorded;
  if (const auto manifest = facts.manifests.find(Component::etcd); manifest != facts.manifests.end()) {
    recorded = read_document(text_at(read_document(manifest->second), "/metadata/annotations/etcd.k3s.io~1initial"));
  }
  // A manifest that was moved away must come back as it was.
  if (const auto file = facts.files.find(etcd_config_file(config.layout()));
      recorded.is_null() && file != facts.files.end()) {
    recorded = read_document(file->second);
  }
  Json kept = Json::object();
  for (const auto& entry : values.items()) {
    if (const std::string value = text_at(recorded, '/' + entry.key()); !value.empty()) kept[entry.key()] = value;
  }
  return kept;
}

Json etcd_config(const NodeConfig& config, const PodFacts& facts) {
  const Settings& settings = config.settings;
  const IpAddress loopback = config.loopback();
  const IpAddress own = settings.cluster_reset ? loopback : config.host.addresses.front();
  Json file{
      {"name", etcd_member_name(config, facts)},
      {"data-dir", config.layout().etcd()},
      {"advertise-client-urls", etcd_urls("https", {own}, 2379)},
      {"listen-client-urls", etcd_urls("https", {loopback, own}, 2379)},
      {"listen-peer-urls", etcd_urls("https", {loopback, own}, 2380)},
      {"listen-client-http-urls", etcd_urls("https", {loopback}, 2382)},
      {"listen-metrics-urls", etcd_urls("http", {loopback, settings.etcd_expose_metrics ? own : loopback}, 2381)},
      {"client-transport-security", transport_security(config.layout(), "server-client", "server-ca.crt")},
      {"peer-transport-security", transport_security(config.layout(), "peer-server-client", "peer-ca.crt")},
      {"election-timeout", 5000},
      {"heartbeat-interval", 500},
      {"snapshot-count", 10000},
      {"experimental-initial-corrupt-check", true},
      {"experimental-watch-progress-notify-interval", 5'000'000'000},
      {"logger", "zap"},
      {"log-outputs", Json::array({"stderr"})},
  };
  if (since::etcd_socket_options.covers(config.release.version)) {
    file["socket-options"] = {{"reuse-address", true}, {"reuse-port", true}};
  }
  if (settings.cluster_reset) file["force-new-cluster"] = true;
  file.update(etcd_initial_values(config, facts));
  const ProgramNames fields = etcd_fields(config.image(Component::etcd));
  for (const Argument& argument : settings.of(Component::etcd).arguments) {
    file[argument.name] = typed_etcd_value(fields, argument);
  }
  return file;
}

}  // namespace podstage
