#pragma once

#include <memory>

#include "base/result.h"

using SSL_CTX = struct ssl_ctx_st;
using SSL = struct ssl_st;

namespace podstage {

struct TlsSettings {
  std::string chain;  // These three are PEM text.
  std::string key;
  std::string peer_authorities;
  std::string min_version;  // These two as Kubernetes spells them. Empty gives TLS 1.2 and up, with AEAD ciphers.
  Strings cipher_suites;
};

using TlsContext = std::shared_ptr<SSL_CTX>;

// Checks the server's chain, but not its name: as in RKE2, a balancer's name need not be in the certificate.
[[nodiscard]] Result<TlsContext> client_context(const TlsSettings& settings);
// Asks for a certificate, and completes the handshake with any: a worker whose own has expired still has its token.
[[nodiscard]] Result<TlsContext> server_context(const TlsSettings& settings);

struct PeerCertificate {
  enum class State { absent, invalid, valid };
  State state = State::absent;
  std::string common_name;  // These two only for a valid one.
  Strings organizations;
};

[[nodiscard]] PeerCertificate peer_certificate_of(const SSL* connection);

}  // namespace podstage
