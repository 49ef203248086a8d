#pragma once

#include "base/result.h"

// RKE2's tokens and password files.
namespace podstage {

struct JoinToken {
  enum class Kind { password, bootstrap };
  Kind kind = Kind::password;
  std::string secret;   // The password, or "<id>.<secret>".
  std::string ca_hash;  // Empty for a short token.
};

// K10<hash>::<user>:<password>, K10<hash>::<id>.<secret>, or one of the two secrets alone.
[[nodiscard]] Result<JoinToken> parse_join_token(std::string_view token);
[[nodiscard]] bool is_bootstrap_token(std::string_view text);
// Of a server's token in any form: K10<hash>::<user>:<password>, or the password alone. Empty if it has none.
[[nodiscard]] std::string password_in_token(std::string_view token);

// What a full token says of server-ca.crt: the hash of the file, or of the root at the end of a chain.
[[nodiscard]] Result<std::string> authority_hash(const std::string& chain, const std::string& name);

// server/cred/passwd.
struct Passwords {
  std::string node;  // Either is empty if it has no row.
  std::string server;

  [[nodiscard]] static Passwords parse(std::string_view passwd);
  [[nodiscard]] std::string text() const;
};

// It ties a node's name to its machine: the first one that a server sees for a name stays.
inline const fs::path node_password_path = "/etc/rancher/node/password";
[[nodiscard]] std::string new_node_password();

}  // namespace podstage
