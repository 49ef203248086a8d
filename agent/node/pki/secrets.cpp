// What all servers of a cluster share besides the CAs. Stock RKE2 refuses to start if one of these was replaced.
#include "base/crypto.h"
#include "base/json.h"
#include "node/pki/planner.h"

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
  std::string password = text;
  if (text.starts_with("K10")) {
    const std::size_t hash_end = text.find("::");
    const auto account = cut(std::string_view(text).substr(hash_end == std::string::npos ? 0 : hash_end + 2), ':');
    password = account ? account->second : "";
  }
  if (password.empty() || password.find_first_of("\r\n") != std::string::npos) {
    return fail({planner.config.settings.origin(key), fmt::format("{}: not a token that a server can use", key),
                 "give one line: a password, or K10<hash>::<user>:<password>"});
  }
  return password;
}

std::string csv_field(const std::string& text) {
  if (text.find_first_of(",\"") == std::string::npos) return text;
  return fmt::format("\"{}\"", join(split(text, '"'), "\"\""));
}

// Rows are <password>,<user>,<user>,<role>. Empty if `user` has none.
std::string password_in(std::string_view passwd, std::string_view user) {
  for (const std::string& row : split_lines(passwd)) {
    const std::size_t end = row.rfind(fmt::format(",{0},{0},", user));
    if (end == std::string::npos) continue;
    if (!row.starts_with('"')) return row.substr(0, end);
    std::string password;
    for (std::size_t at = 1; at + 1 < end; at += row[at] == '"' ? 2 : 1) password += row[at];
    return password;
  }
  return {};
}

// Of the file, or of the root at the end of a chain.
Result<std::string> authority_hash(const CredentialPlanner& planner) {
  const fs::path path = planner.config.layout().tls() / certificate_name(server_ca.stem);
  const std::string chain = TRY(planner.require(path));
  constexpr std::string_view begin = "-----BEGIN CERTIFICATE-----";
  if (chain.find(begin) == chain.rfind(begin)) return sha256_hex(chain);
  return sha256_hex(TRY(Certificate::parse(chain.substr(chain.rfind(begin)), path)).der());
}

Result<> plan_tokens(CredentialPlanner& planner) {
  const Layout& layout = planner.config.layout();
  const auto passwd = TRY(planner.read(layout.cred() / "passwd"));
  const std::string server = password_in(passwd.value_or(""), "server");
  const std::string node = password_in(passwd.value_or(""), "node");
  if (server.empty()) return {};
  const std::string hash = TRY(authority_hash(planner));
  const fs::path token = layout.server() / "token";
  TRY(planner.want({token, fmt::format("K10{}::server:{}\n", hash, server)}));
  planner.want_link(layout.server() / "node-token", token);
  if (!node.empty() && node != server) {
    return planner.want({layout.server() / "agent-token", fmt::format("K10{}::node:{}\n", hash, node)});
  }
  planner.want_link(layout.server() / "agent-token", token);
  return {};
}

// No pod needs these two. If they are lost, RKE2 restores them from etcd, unless it finds newer ones.
Result<> plan_passwords(CredentialPlanner& planner) {
  if (planner.has_cluster()) return {};
  const Settings& settings = planner.config.settings;
  const fs::path passwd = settings.layout.cred() / "passwd";
  if (!TRY(planner.read(passwd))) {
    const std::string server = TRY(password_of(planner, "token", settings.token, to_hex(random_bytes(16))));
    const std::string node = TRY(password_of(planner, "agent-token", settings.agent_token, server));
    TRY(planner.want({passwd, fmt::format("{},node,node,rke2:agent\n{},server,server,rke2:server\n", csv_field(node),
                                          csv_field(server))}));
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
  return plan_tokens(planner);
}

}  // namespace podstage
