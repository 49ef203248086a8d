#include "reconcile/health/host_conditions.h"

#include "config/host/addresses.h"
#include "images/import/space.h"
#include "node/pki/credentials.h"

namespace podstage {
namespace {

// etcd sets this much aside for each file of its log.
constexpr std::uint64_t least_free = 64 * mib;

Result<> check_addresses(const NodeConfig& config) {
  for (const IpAddress& address : config.host.addresses) {
    if (is_own_address(address)) continue;
    const IpAddresses now = detect_addresses();
    return fail({config.settings.origin("node-ip"),
                 fmt::format("this node's address is {}, but no interface has that address{}", address.text(),
                             now.empty() ? "" : "; the host now has " + comma_joined(now)),
                 fmt::format("give the host that address again; or, to use a new one, set node-ip and {}",
                             config.is_server() ? "reload" : "install new credentials")});
  }
  return check_default_route(config);
}

// These two stand for all: the others were issued with them.
Result<> check_validity(const Root& root, const Layout& layout, WallClock::time_point now) {
  for (const char* name : {"server-ca.crt", "client-kubelet.crt"}) {
    const auto certificate = TRY(summarize_certificate(root, layout.agent() / name));
    if (!certificate) continue;
    if (now < certificate->not_before) return fail(clock_error(*certificate, now));
    if (now < certificate->not_after) continue;
    return fail_at({certificate->path},
                   fmt::format("the certificate expired at {}", format_time(certificate->not_after)),
                   "check this node's clock; if it is right, `podstage doctor` says how to get a new certificate");
  }
  return {};
}

Result<> check_writable(const Root& root, const fs::path& folder, std::string_view user) {
  const DiskSpace space = TRY(disk_space(root / folder));
  const std::string disk = fmt::format("the disk of {} ({})", user, folder);
  if (space.is_read_only) {
    return fail(disk + " is read-only", "look for disk errors in `journalctl -k`, then mount it read-write");
  }
  if (space.has_no_inodes)
    return fail(disk + " is full: it has no free inodes", "remove files there; `df -i` counts them");
  if (space.available >= least_free) return {};
  return fail(fmt::format("{} is full: it has less than {} free", disk, format_bytes(least_free)),
              "free some space there, or make the disk larger");
}

}  // namespace

Conditions host_conditions(const Root& root, const NodeConfig& config, const StoredState& stored,
                           WallClock::time_point now) {
  constexpr auto host = Condition::Kind::host;
  const Layout& layout = config.layout();
  Conditions conditions{
      root.is_host() ? Condition::of("address", host, check_addresses(config))
                     : Condition::unknown("address", host, "the network is not checked under --root"),
      Condition::of("certificates", host, check_validity(root, layout, now)),
      Condition::of("disk", host, check_writable(root, layout.containerd_root(), "containerd").and_then([&] {
        return check_writable(root, "/var/lib/kubelet", "the kubelet");
      }))};
  if (config.runs(Component::etcd)) {
    conditions.push_back(Condition::of("etcd-disk", host, check_etcd_data(root, stored, config).and_then([&] {
      return check_writable(root, layout.etcd(), "etcd");
    })));
    if (const auto roster = read_roster(root, layout))
      conditions.push_back(Condition::of("etcd-member", host, check_membership(config, *roster)));
  }
  return conditions;
}

std::optional<Error> host_fault(const Root& root, const NodeConfig& config, WallClock::time_point now) {
  const Conditions conditions = host_conditions(root, config, {.owned = true}, now);
  const auto found = std::ranges::find_if(conditions, &Condition::unhealthy);
  return found != conditions.end() ? std::optional{found->finding} : std::nullopt;
}

}  // namespace podstage
