#include "snapshots/snapshot.h"

#include "base/crypto.h"
#include "base/files.h"
#include "node/pki/api_access.h"
#include "node/pki/token.h"

namespace podstage {

std::optional<WallClock::time_point> time_in_name(std::string_view name) {
  if (name.ends_with(".zip")) name.remove_suffix(4);
  const auto seconds = parse_integer<std::uint32_t>(name.substr(name.rfind('-') + 1));
  constexpr std::uint32_t year_2001 = 1'000'000'000;  // A smaller number is a date or a count.
  return seconds >= year_2001 ? std::optional{WallClock::from_time_t(*seconds)} : std::nullopt;
}

Snapshots beyond_retention(const Snapshots& all, const std::string& prefix, int retention, const std::string& spared) {
  Snapshots old;
  std::ranges::copy_if(all, std::back_inserter(old),
                       [&](const Snapshot& one) { return retention > 0 && one.name.starts_with(prefix); });
  const auto kept =
      retention - static_cast<int>(std::erase_if(old, [&](const Snapshot& one) { return one.name == spared; }));
  old.resize(std::max<std::ptrdiff_t>(0, std::ssize(old) - std::max(kept, 0)));
  return old;
}

SnapshotSite SnapshotSite::of(const Root& root, const NodeConfig& config, Http& http, const Reporter& reporter,
                              std::stop_token stop) {
  return {root, config, supervisor_api_client(http, root, config), reporter, std::move(stop)};
}

std::string SnapshotSite::token_hash() const {
  const std::string password =
      password_in_token(trim(read_file(root / (config.layout().server() / "token")).value_or("")));
  return password.empty() ? "" : sha256_hex(password).substr(0, 12);
}

}  // namespace podstage
