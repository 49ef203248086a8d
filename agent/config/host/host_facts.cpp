#include "config/host/host_facts.h"

#include <netdb.h>
#include <re2/re2.h>
#include <sys/utsname.h>

#include "base/crypto.h"
#include "base/net/instance_metadata.h"
#include "config/host/addresses.h"

namespace podstage {
namespace {

// What `hostname -f` prints.
std::string full_host_name() {
  std::string name = kernel_host_name();
  const addrinfo hints{.ai_flags = AI_CANONNAME, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(name.c_str(), nullptr, &hints, &found) != 0) return name;
  const Handle<addrinfo, ::freeaddrinfo> owner(found);
  return found->ai_canonname != nullptr ? found->ai_canonname : name;
}

std::optional<std::string> name_from_metadata(const Environment& environment) {
  const auto names = instance_metadata("local-hostname", environment);
  // A VPC with several search domains answers with a name for each.
  return names ? std::optional{names->substr(0, names->find_first_of(" \t\r\n"))} : std::nullopt;
}

std::string find_base_name(const Settings& settings, const HostQuery& query) {
  if (settings.node_name_from_metadata && query.may_use_network) {
    if (auto name = name_from_metadata(query.environment)) return *name;
    // A metadata service that is down for a moment must not rename the node.
    return query.recorded_name ? *query.recorded_name : full_host_name();
  }
  if (!settings.node_name_from_metadata && !settings.node_name.empty()) return settings.node_name;
  if (query.recorded_name && !query.may_use_network) return *query.recorded_name;
  return kernel_host_name();
}

// The row of /etc/passwd or /etc/group that starts with `name`.
Strings account_fields(const Root& root, const fs::path& file, std::string_view name) {
  for (const std::string& line : split_lines(read_file(root / file).value_or(""))) {
    if (Strings fields = split(line, ':'); fields.size() >= 4 && fields[0] == name) return fields;
  }
  return {};
}

std::optional<Owner> find_etcd_user(const Root& root) {
  const Strings fields = account_fields(root, "/etc/passwd", "etcd");
  if (fields.empty() || !find_group(root, "etcd")) return std::nullopt;
  const auto user = parse_integer<uid_t>(fields[2]);
  const auto group = parse_integer<gid_t>(fields[3]);
  return user && group ? std::optional{Owner{*user, *group}} : std::nullopt;
}

Result<> append_node_id(const Root& root, HostFacts& facts) {
  const fs::path file = "/etc/rancher/node/id";
  std::string id(trim(TRY(read_if_present(root / file)).value_or("")));
  if (id.empty()) {
    // Derived, not drawn, so that a preview names the node as the first start will.
    const std::string machine = read_file(root / "/etc/machine-id").value_or("");
    id = sha256_hex(fmt::format("{} {} {}", machine, facts.base_name, comma_joined(facts.addresses))).substr(0, 8);
    facts.node_id_file = ManagedFile{.path = file, .content = id + '\n', .mode = 0644, .directory_mode = 0755};
  }
  facts.node_name += '-' + id;
  return {};
}

}  // namespace

std::string kernel_host_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

bool is_valid_node_name(std::string_view name) {
  static const RE2 dns_name(R"([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*)");
  return name.size() <= 253 && RE2::FullMatch(name, dns_name);
}

std::optional<gid_t> find_group(const Root& root, std::string_view group) {
  const Strings fields = account_fields(root, "/etc/group", group);
  return parse_integer<gid_t>(fields.empty() ? group : std::string_view(fields[2]));
}

Result<HostFacts> gather_host_facts(const Root& root, const Settings& settings, const HostQuery& query) {
  HostFacts facts;
  facts.node_name = facts.base_name = to_lower(find_base_name(settings, query));
  facts.addresses = settings.node_ips.empty() ? detect_addresses() : settings.node_ips;
  facts.has_address = !facts.addresses.empty();
  if (!facts.has_address) facts.addresses = {IpAddress::loopback(/*ipv6=*/false)};
  if (settings.profile != Profile::none) facts.etcd_user = find_etcd_user(root);
  if (settings.with_node_id) TRY(append_node_id(root, facts));
  return facts;
}

}  // namespace podstage
