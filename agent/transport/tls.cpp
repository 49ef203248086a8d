#include "transport/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/files.h"
#include "base/text.h"
#include "node/pki/x509.h"

namespace podstage {
namespace {

// TLS 1.3 has its own three, which Go does not let one choose either.
std::string openssl_ciphers(const Strings& suites) {
  Strings names;
  for (const std::string& suite : suites) {
    const std::string name = OPENSSL_cipher_name((suite.ends_with("POLY1305") ? suite + "_SHA256" : suite).c_str());
    if (name.starts_with("ECDHE")) names.push_back(name);
  }
  return names.empty() ? "ECDHE+AESGCM:ECDHE+CHACHA20" : join(names, ":");
}

Result<TlsContext> make_context(const SSL_METHOD* method, const TlsSettings& settings) {
  const TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  SSL_CTX* const raw = context.get();
  bool is_fine = raw != nullptr;
  for (const std::string& block : pem_blocks(settings.chain, "CERTIFICATE")) {
    const Certificate next = TRY(Certificate::parse(block, "the certificate"));
    is_fine = is_fine && (SSL_CTX_get0_certificate(raw) == nullptr ? SSL_CTX_use_certificate(raw, next.get())
                                                                   : SSL_CTX_add1_chain_cert(raw, next.get())) == 1;
  }
  for (const std::string& block : pem_blocks(settings.peer_authorities, "CERTIFICATE")) {
    is_fine = is_fine &&
              X509_STORE_add_cert(SSL_CTX_get_cert_store(raw), TRY(Certificate::parse(block, "the CA")).get()) == 1;
  }
  is_fine = is_fine && SSL_CTX_use_PrivateKey(raw, TRY(PrivateKey::parse(settings.key, "the key")).get()) == 1 &&
            SSL_CTX_set_cipher_list(raw, openssl_ciphers(settings.cipher_suites).c_str()) == 1;
  ERR_clear_error();
  if (!is_fine) return fail("OpenSSL does not accept this node's certificate, its key or its ciphers");
  SSL_CTX_set_min_proto_version(raw, settings.min_version == "VersionTLS13" ? TLS1_3_VERSION : TLS1_2_VERSION);
  SSL_CTX_set_options(raw, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(raw, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(raw, 0);
  SSL_CTX_set_max_cert_list(raw, 32 * kib);
  SSL_CTX_set_mode(raw, SSL_MODE_NO_AUTO_CHAIN);
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(raw), X509_V_FLAG_PARTIAL_CHAIN);
  return context;
}

Strings subject_fields(const X509* certificate, int field) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  Strings texts;
  for (int index = -1; (index = X509_NAME_get_index_by_NID(subject, field, index)) >= 0;) {
    const ASN1_STRING* text = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index));
    texts.emplace_back(reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)), ASN1_STRING_length(text));
  }
  return texts;
}

}  // namespace

Result<TlsContext> client_context(const TlsSettings& settings) {
  const TlsContext context = TRY(make_context(TLS_client_method(), settings));
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  return context;
}

Result<TlsContext> server_context(const TlsSettings& settings) {
  const TlsContext context = TRY(make_context(TLS_server_method(), settings));
  // OpenSSL keeps a fault that is passed over here, and peer_certificate_of() asks for it.
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, [](int /*is_valid*/, X509_STORE_CTX* /*chain*/) { return 1; });
  return context;
}

PeerCertificate peer_certificate_of(const SSL* connection) {
  const X509* certificate = SSL_get0_peer_certificate(connection);
  if (certificate == nullptr) return {};
  const Strings names = subject_fields(certificate, NID_commonName);
  if (SSL_get_verify_result(connection) != X509_V_OK || names.size() != 1) return {PeerCertificate::State::invalid};
  return {PeerCertificate::State::valid, names.front(), subject_fields(certificate, NID_organizationName)};
}

}  // namespace podstage
