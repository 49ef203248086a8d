// What all servers of a cluster share besides the CAs. Stock RKE2 refuses to start if one of these was replaced.
#include "base/crypto.h"
#include "base/json.h"
#include "node/pki/planner.h"
#include "node/pki/token.h"

namespace podstage {
namespace {

Result<> plan_service_keys(CredentialPlanner& planner) {
  const fs::path path = planner.config.layout().tls() / "service.key";
  if (!TRY(planner.read(path))) {
    TRY(planner.refuse_if_lost(path));
    const std::string key = TRY(PrivateKey::generate_rsa());
    TRY(planner.want({path, key}));
  }
  const fs::path current_path = planner.config.layout().tls() / "service.current.key";
  const std::string first = first_pem_block(TRY(planner.require(path)), "PRIVATE KEY");
  const std::string current = TRY(planner.read(current_path)).value_or("");
  if (!first.empty() && current == first) return {};
  const PrivateKey key = TRY(PrivateKey::parse(first, path));
  // RKE2 may have written the same key in another form.
  if (PrivateKey::parse(current, current_path) == key) return {};
  return planner.want({current_path, first});
}

Result<> plan_encryption(CredentialPlanner& planner) {
  const fs::path path = planner.config.layout().cred() / "encryption-config.json";
  if (!TRY(planner.read(path))) {
    TRY(planner.refuse_if_lost(path));
    const std::string provider =
        planner.config.settings.encryption_provider == EncryptionProvider::aescbc ? "aescbc" : "secretbox";
    const Json key = {{"name", provider + "key"}, {"secret", to_base64(random_bytes(32))}};
    const Json providers = {{{provider, {{"keys", Json::array({key})}}}}, {{"identity", Json::object()}}};
    const Json secrets = {{"resources", Json::array({"secrets"})}, {"providers", providers}};
    const Json file = {{"kind", "EncryptionConfiguration"},
                       {"apiVersion", "apiserver.config.k8s.io/v1"},
                       {"resources", Json::array({secrets})}};
    TRY(planner.want({path, file.dump()}));
  }
  const fs::path state_path = planner.config.layout().cred() / "encryption-state.json";
  if (TRY(planner.read(state_path))) return {};
  const std::string state = "start-" + sha256_hex(TRY(planner.require(path)));
  return planner.want({state_path, state});
}

// The password in a token of any form; `fallback` if the key is not set.
Result<std::string> password_of(const CredentialPlanner& planner, std::string_view key, const Token& token,
                                std::string fallback) {
  const std::string text = TRY(read_token(planner.root, token));
  if (text.empty()) return fallback;
  std::string password = password_in_token(text);
  if (password.empty() || password.find_first_of("\r\n") != std::string::npos) {
    return fail({planner.config.settings.origin(key), fmt::format("{}: not a token that a server can use", key),
                 "give one line: a password, or K10<hash>::<user>:<password>"});
  }
  return password;
}

Result<> plan_tokens(CredentialPlanner& planner) {
  const Layout& layout = planner.config.layout();
  const auto [node, server] = Passwords::parse(TRY(planner.read(layout.cred() / "passwd")).value_or(""));
  if (server.empty()) return {};
  const fs::path authority = layout.tls() / certificate_name(server_ca.stem);
  const std::string hash = TRY(authority_hash(TRY(planner.require(authority)), authority));
  const fs::path token = layout.server() / "token";
  TRY(planner.want({token, fmt::format("K10{}::server:{}\n", hash, server)}));
  planner.want_link(layout.server() / "node-token", token);
  const fs::path agent_token = layout.server() / "agent-token";
  if (!node.empty() && node != server) {
    if (std::error_code missing; fs::is_symlink(planner.root.entry(agent_token), missing))
      planner.plan.stale_links.push_back(agent_token);
    return planner.want({agent_token, fmt::format("K10{}::node:{}\n", hash, node)});
  }
  planner.want_link(agent_token, token);
  return {};
}

// As in RKE2, `agent-token` may be set or changed later. `token` also encrypts the bootstrap data, so it stays.
Result<> plan_agent_password(CredentialPlanner& planner) {
  const Settings& settings = planner.config.settings;
  const fs::path path = settings.layout.cred() / "passwd";
  const Passwords present = Passwords::parse(TRY(planner.read(path)).value_or(""));
  const std::string wanted =
      password_of(planner, "agent-token", settings.agent_token, present.node).value_or(present.node);
  if (present.server.empty() || wanted == present.node) return {};
  return planner.want({path, Passwords{wanted, present.server}.text()});
}

// No pod needs these two. If they are lost, RKE2 restores them from etcd, unless it finds newer ones.
Result<> plan_passwords(CredentialPlanner& planner) {
  const Settings& settings = planner.config.settings;
  const fs::path passwd = settings.layout.cred() / "passwd";
  TRY(plan_agent_password(planner));
  if (planner.has_cluster()) return {};
  if (!TRY(planner.read(passwd))) {
    const std::string server = TRY(password_of(planner, "token", settings.token, to_hex(random_bytes(16))));
    const std::string node = TRY(password_of(planner, "agent-token", settings.agent_token, server));
    TRY(planner.want({passwd, Passwords{node, server}.text()}));
  }
  const fs::path psk = settings.layout.cred() / "ipsec.psk";
  if (TRY(planner.read(psk))) return {};
  return planner.want({psk, to_hex(random_bytes(48)) + '\n'});
}

}  // namespace

Result<> plan_server_secrets(CredentialPlanner& planner) {
  TRY(plan_service_keys(planner));
  TRY(plan_encryption(planner));
  TRY(plan_passwords(planner));
  if (!TRY(planner.read(node_password_path))) {
    TRY(planner.want({.path = node_password_path, .content = new_node_password(), .directory_mode = 0755}));
  }
  return plan_tokens(planner);
}

}  // namespace podstage
