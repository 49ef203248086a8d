#include "node/pki/renewal.h"

#include "base/crypto.h"
#include "base/managed_file.h"
#include "node/pki/credentials.h"

namespace podstage {

WallClock::time_point renewal_time(const Certificate& certificate, const std::string& node) {
  constexpr std::chrono::seconds spread = std::chrono::days{30};
  const auto share = parse_integer<std::uint32_t>(sha256_hex(node).substr(0, 8), 16).value_or(0);
  return certificate.not_after() - expiry_warning - std::chrono::seconds{share % spread.count()};
}

Result<> retire_keys(const Root& root, const Layout& layout, const Strings& keys) {
  for (const std::string& key : keys) TRY(ensure_file(root, {layout.state() / "retired-keys" / sha256_hex(key)}));
  return {};
}

bool is_retired_key(const Root& root, const Layout& layout, std::string_view key) {
  return path_exists(root / (layout.state() / "retired-keys" / sha256_hex(key)));
}

std::string reason_to_issue(const Certificate& certificate, const Subject& subject, const Certificate& authority,
                            const std::string& node, WallClock::time_point now) {
  if (!certificate.is_signed_by(authority)) return "signed by another CA";
  if (certificate.common_name() != subject.common_name || certificate.organization() != subject.organization) {
    return fmt::format("was for {}", certificate.common_name());
  }
  for (const std::string& name : subject.names) {
    if (!certificate.lists(name)) return fmt::format("lacked the name {}", name);
  }
  // No certificate begins before its CA, so then a new one would be no better.
  if (certificate.not_before() > std::max(now, authority.not_before())) {
    return fmt::format("was not valid before {}; is the clock right?", format_time(certificate.not_before()));
  }
  if (now >= renewal_time(certificate, node))
    return fmt::format("was valid until {}", format_time(certificate.not_after()));
  return {};
}

}  // namespace podstage
