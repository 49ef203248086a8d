// A server's CAs and the leaves that they sign.
#include <algorithm>
#include <map>

#include "base/crypto.h"
#include "node/pki/planner.h"

namespace podstage {
namespace {

constexpr mode_t public_mode = 0644;
constexpr mode_t private_mode = 0600;

// Servers that were built together must not restart etcd together, so each has its own moment within 30 days.
WallClock::time_point renewal_time(const Certificate& certificate, const std::string& node) {
  constexpr std::chrono::seconds spread = std::chrono::days{30};
  const auto share = parse_integer<std::uint32_t>(sha256_hex(node).substr(0, 8), 16).value_or(0);
  return certificate.not_after() - expiry_warning - std::chrono::seconds{share % spread.count()};
}

Failure key_mismatch(const fs::path& key, const fs::path& certificate, std::string remedy) {
  return fail_at({key}, fmt::format("the key does not match its certificate {}", certificate), std::move(remedy));
}

Result<Strings> server_names(const NodeConfig& config) {
  Strings names;
  for (const std::string& name : config.settings.tls_sans) {
    // Go refuses to load a certificate with such a name.
    if (std::ranges::any_of(name, [](unsigned char letter) { return letter < ' ' || letter > '~'; })) {
      return fail({config.settings.origin("tls-san"), fmt::format("tls-san: \"{}\" is not ASCII", name),
                   "write an international name in its xn-- form"});
    }
    names.emplace_back(trim(name));
  }
  names.push_back(config.host.base_name);
  names.push_back(split(config.host.base_name, '.').front());
  for (const IpAddress& address : config.host.addresses) names.push_back(address.text());
  for (const IpAddress& address : config.settings.node_external_ips) names.push_back(address.text());
  names.push_back(config.service_cidrs().front().address_at(1).text());
  return names;
}

Result<> plan_key(CredentialPlanner& planner, const fs::path& path) {
  if (TRY(planner.read(path))) return {};
  const std::string key = TRY(PrivateKey::generate_p256());
  return planner.want({path, key});
}

Result<> plan_authority(CredentialPlanner& planner, const AuthorityKind& kind) {
  const fs::path tls = planner.config.layout().tls();
  const fs::path certificate_path = tls / certificate_name(kind.stem);
  const fs::path key_path = tls / key_name(kind.stem);
  const bool read_by_etcd = kind.stem.starts_with("etcd/");
  auto chain = TRY(planner.read(certificate_path));
  if (!chain) {
    TRY(planner.refuse_if_lost(certificate_path));
    // The key comes first: a crash leaves a key without a certificate, which the next plan completes.
    TRY(plan_key(planner, key_path));
    const PrivateKey key = TRY(PrivateKey::parse(TRY(planner.require(key_path)), key_path));
    chain = TRY(self_sign(fmt::format("{}-ca@{}", kind.prefix, WallClock::to_time_t(planner.now)), key, planner.now));
    planner.plan.issued.push_back(fmt::format("{} (missing)", certificate_name(kind.stem)));
  }
  return planner.want({.path = certificate_path,
                       .content = *chain,
                       .mode = public_mode,
                       .owner = read_by_etcd ? planner.config.etcd_owner() : std::nullopt});
}

// The copies for the node's own programs, and the signer alone for the controller manager.
Result<> plan_authority_copies(CredentialPlanner& planner, const AuthorityKind& kind, const Authority& authority) {
  const Layout& layout = planner.config.layout();
  TRY(planner.want({layout.agent() / certificate_name(kind.stem), authority.chain}));
  return planner.want({layout.tls() / fmt::format("{}.nochain.crt", kind.stem),
                       first_pem_block(authority.chain, "CERTIFICATE"), public_mode});
}

// Empty if the certificate can stay.
std::string reason_to_issue(const CredentialPlanner& planner, const Certificate& certificate, const Subject& subject,
                            const Authority& authority) {
  if (!certificate.is_signed_by(authority.certificate)) return "signed by another CA";
  if (certificate.common_name() != subject.common_name || certificate.organization() != subject.organization) {
    return fmt::format("was for {}", certificate.common_name());
  }
  for (const std::string& name : subject.names) {
    if (!certificate.lists(name)) return fmt::format("lacked the name {}", name);
  }
  if (planner.now >= renewal_time(certificate, planner.config.host.node_name)) {
    return fmt::format("was valid until {}", format_time(certificate.not_after()));
  }
  return {};
}

// A key is kept for good, so no crash can part it from its certificate.
Result<> plan_leaf(CredentialPlanner& planner, const fs::path& folder, mode_t mode, const Leaf& leaf,
                   const Authority& authority) {
  const fs::path path = folder / certificate_name(leaf.stem);
  const fs::path key_path = folder / key_name(leaf.stem);
  const std::string start_anew = fmt::format("restore both from a backup, or remove {} and {} to get a new pair",
                                             path.filename(), key_path.filename());
  const auto with_remedy = [&](const Error& error) { return Error{error.origin, error.problem, start_anew}; };

  const auto old_key = TRY(planner.read(key_path));
  const std::string key_text = old_key ? *old_key : TRY(PrivateKey::generate_p256());
  const PrivateKey key = TRY(PrivateKey::parse(key_text, key_path).map_error(with_remedy));
  auto text = TRY(planner.read(path));
  std::string reason = text ? "its key was missing" : "missing";
  std::optional<Certificate> certificate;
  if (text && old_key) {
    certificate = TRY(Certificate::parse(*text, path).map_error(with_remedy));
    if (!certificate->belongs_to(key)) return key_mismatch(key_path, path, start_anew);
    reason = reason_to_issue(planner, *certificate, leaf.subject, authority);
  }
  if (!reason.empty()) {
    text = TRY(sign(leaf.subject, key, authority, planner.now));
    certificate = TRY(Certificate::parse(*text, path));
    planner.plan.issued.push_back(fmt::format("{} ({})", certificate_name(leaf.stem), reason));
  }
  planner.look_again_at(renewal_time(*certificate, planner.config.host.node_name));

  // The certificate comes first: without its key it is issued again, while a new key beside it would be a mismatch.
  const auto owner = leaf.read_by_etcd ? planner.config.etcd_owner() : std::nullopt;
  TRY(planner.want({.path = path, .content = *text, .mode = mode, .owner = owner}));
  return planner.want({.path = key_path, .content = key_text, .owner = owner});
}

}  // namespace

Result<Authority> read_authority(const CredentialPlanner& planner, const AuthorityKind& kind) {
  const fs::path path = planner.config.layout().tls() / certificate_name(kind.stem);
  const fs::path key_path = planner.config.layout().tls() / key_name(kind.stem);
  const std::string restore = "restore the pair from a backup, or copy it from another server of this cluster";
  Authority authority;
  authority.chain = TRY(planner.require(path));
  authority.certificate = TRY(Certificate::parse(authority.chain, path));
  const auto key_text = TRY(planner.read(key_path));
  if (!key_text) return fail_at({key_path}, "the key of this CA is missing", restore);
  authority.key = TRY(PrivateKey::parse(*key_text, key_path));
  if (!authority.certificate.belongs_to(authority.key)) return key_mismatch(key_path, path, restore);
  if (!authority.certificate.is_authority()) {
    return fail_at({path}, "the first certificate is not a CA's", "put the signing CA first in the file");
  }
  return authority;
}

Result<> plan_server_certificates(CredentialPlanner& planner) {
  const NodeConfig& config = planner.config;
  const Layout& layout = config.layout();
  std::map<std::string_view, Authority> authorities;
  for (const AuthorityKind& kind : authority_kinds) {
    TRY(plan_authority(planner, kind));
    const Authority& authority = authorities[kind.stem] = TRY(read_authority(planner, kind));
    planner.watch_expiry(layout.tls() / certificate_name(kind.stem), authority.certificate,
                         "podstage never renews a CA: hand the node to RKE2 and use `rke2 certificate rotate-ca`");
  }
  for (const AuthorityKind& kind : {client_ca, server_ca}) {
    TRY(plan_authority_copies(planner, kind, authorities.at(kind.stem)));
  }

  const Strings names = TRY(server_names(config));
  for (const Leaf& leaf : server_leaves(names, config.settings.cluster_domain)) {
    if (leaf.stem == "etcd/server-client" && config.settings.of(Component::etcd).disabled) continue;
    TRY(plan_leaf(planner, layout.tls(), public_mode, leaf, authorities.at(leaf.signer.stem)));
  }

  Strings addresses;
  for (const IpAddress& address : config.host.addresses) addresses.push_back(address.text());
  for (const IpAddress& address : config.settings.node_external_ips) addresses.push_back(address.text());
  for (const Leaf& leaf : node_leaves(config.host.node_name, addresses)) {
    TRY(plan_leaf(planner, layout.agent(), private_mode, leaf, authorities.at(leaf.signer.stem)));
    // RKE2 gives this key to workers that send no request of their own.
    TRY(plan_key(planner, layout.tls() / key_name(leaf.stem)));
  }
  return {};
}

}  // namespace podstage
