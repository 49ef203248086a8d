// A server's CAs and the leaves that they sign.
#include <algorithm>
#include <map>

#include "base/crypto.h"
#include "node/pki/planner.h"
#include "node/pki/renewal.h"

namespace podstage {
namespace {

constexpr mode_t public_mode = 0644;
constexpr mode_t private_mode = 0600;

Failure key_mismatch(const fs::path& key, const fs::path& certificate, std::string remedy) {
  return fail_at({key}, fmt::format("the key does not match its certificate {}", certificate), std::move(remedy));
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

// A key is kept until it is rotated.
Result<> plan_leaf(CredentialPlanner& planner, const fs::path& folder, mode_t mode, const Leaf& leaf,
                   const Authority& authority) {
  const fs::path path = folder / certificate_name(leaf.stem);
  const fs::path key_path = folder / key_name(leaf.stem);
  const std::string start_anew =
      "restore the certificate and its key from a backup, or get a new pair with `podstage certificate rotate`";
  const auto with_remedy = [&](const Error& error) { return Error{error.origin, error.problem, start_anew}; };

  auto old_key = TRY(planner.read(key_path));
  const bool is_rotated = old_key && is_retired_key(planner.root, planner.config.layout(), *old_key);
  if (is_rotated) old_key.reset();
  const std::string key_text = old_key ? *old_key : TRY(PrivateKey::generate_p256());
  const PrivateKey key = TRY(PrivateKey::parse(key_text, key_path).map_error(with_remedy));
  auto text = TRY(planner.read(path));
  std::string reason = is_rotated ? "rotated" : text ? "its key was missing" : "missing";
  std::optional<Certificate> certificate;
  if (text && old_key) {
    certificate = TRY(Certificate::parse(*text, path).map_error(with_remedy));
    if (!certificate->belongs_to(key)) return key_mismatch(key_path, path, start_anew);
    reason =
        reason_to_issue(*certificate, leaf.subject, authority.certificate, planner.config.host.node_name, planner.now);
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
  std::ranges::move(config.certified_addresses(), std::back_inserter(names));
  names.push_back(config.service_cidrs().front().address_at(1).text());
  return names;
}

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

  for (const Leaf& leaf : node_leaves(config.host.node_name, config.certified_addresses())) {
    TRY(plan_leaf(planner, layout.agent(), private_mode, leaf, authorities.at(leaf.signer.stem)));
    // RKE2 gives this key to workers that send no request of their own.
    TRY(plan_key(planner, layout.tls() / key_name(leaf.stem)));
  }
  return {};
}

}  // namespace podstage
