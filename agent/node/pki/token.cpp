#include "node/pki/token.h"

#include <re2/re2.h>

#include "base/crypto.h"
#include "base/text.h"
#include "node/pki/x509.h"

namespace podstage {
namespace {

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

}  // namespace

bool is_bootstrap_token(std::string_view text) {
  static const RE2 pattern(R"([a-z0-9]{6}\.[a-z0-9]{16})");
  return RE2::FullMatch({text.data(), text.size()}, pattern);
}

Result<JoinToken> parse_join_token(std::string_view token) {
  static const RE2 hash_pattern("([0-9a-f]{64})?");
  JoinToken parsed;
  std::string_view rest = token;
  if (token.starts_with("K10")) {
    const std::size_t hash_end = token.find("::");
    if (hash_end != std::string_view::npos) parsed.ca_hash = token.substr(3, hash_end - 3);
    rest.remove_prefix(hash_end == std::string_view::npos ? 3 : hash_end + 2);
  }
  if (is_bootstrap_token(rest)) parsed.kind = JoinToken::Kind::bootstrap;
  parsed.secret = is_bootstrap_token(rest) ? std::string(rest) : password_in_token(token);
  if (parsed.secret.empty() || contains(token, "\n") || !RE2::FullMatch(parsed.ca_hash, hash_pattern)) {
    return fail("this is not a whole token", "copy the one line of server/agent-token from a server");
  }
  return parsed;
}

std::string password_in_token(std::string_view token) {
  if (!token.starts_with("K10")) return std::string(token);
  const std::size_t hash_end = token.find("::");
  const auto account = cut(token.substr(hash_end == std::string_view::npos ? 0 : hash_end + 2), ':');
  return account ? std::string(account->second) : "";
}

Result<std::string> authority_hash(const std::string& chain, const std::string& name) {
  const Strings certificates = pem_blocks(chain, "CERTIFICATE");
  return sha256_hex(certificates.size() > 1 ? TRY(Certificate::parse(certificates.back(), name)).der() : chain);
}

Passwords Passwords::parse(std::string_view passwd) {
  return {password_in(passwd, "node"), password_in(passwd, "server")};
}

std::string Passwords::text() const {
  return fmt::format("{},node,node,rke2:agent\n{},server,server,rke2:server\n", csv_field(node), csv_field(server));
}

std::string new_node_password() { return to_hex(random_bytes(16)) + '\n'; }

}  // namespace podstage
