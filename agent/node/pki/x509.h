#pragma once

#include <openssl/types.h>

#include <memory>

#include "base/clock.h"

// The part of OpenSSL that a node needs.
namespace podstage {

// The first block whose label ends in `label`, such as "PRIVATE KEY", with a final newline. Empty if there is none.
[[nodiscard]] std::string first_pem_block(std::string_view text, std::string_view label);

[[nodiscard]] Strings pem_blocks(std::string_view text, std::string_view label);

class PublicKey {
 public:
  // Of a signing request in DER form, which must be signed with that key.
  [[nodiscard]] static Result<PublicKey> of_request(std::string_view der);
  [[nodiscard]] EVP_PKEY* get() const { return key_.get(); }

 protected:
  std::shared_ptr<EVP_PKEY> key_;
};

class PrivateKey : public PublicKey {
 public:
  // In SEC1 and PKCS #1 form, as RKE2 writes them.
  [[nodiscard]] static Result<std::string> generate_p256();
  [[nodiscard]] static Result<std::string> generate_rsa();
  // The first key. `name` is for errors, which never quote the text.
  [[nodiscard]] static Result<PrivateKey> parse(std::string_view pem, const std::string& name);

  // In DER form, with an empty subject.
  [[nodiscard]] Result<std::string> signing_request() const;
  bool operator==(const PrivateKey& other) const;
};

class Certificate {
 public:
  // The first certificate.
  [[nodiscard]] static Result<Certificate> parse(std::string_view pem, const std::string& name);

  [[nodiscard]] X509* get() const { return certificate_.get(); }
  [[nodiscard]] std::string common_name() const;
  [[nodiscard]] std::string organization() const;
  [[nodiscard]] WallClock::time_point not_before() const;
  [[nodiscard]] WallClock::time_point not_after() const;
  [[nodiscard]] bool is_authority() const;
  // Whether it lists this very DNS name or address.
  [[nodiscard]] bool lists(const std::string& name) const;
  // Whether a client that dials `host` accepts it, by a wildcard too.
  [[nodiscard]] bool covers(const std::string& host) const;
  [[nodiscard]] bool belongs_to(const PrivateKey& key) const;
  [[nodiscard]] bool is_signed_by(const Certificate& authority) const;
  [[nodiscard]] std::string der() const;

 private:
  std::shared_ptr<X509> certificate_;
};

struct Authority {
  Certificate certificate;
  PrivateKey key;
  std::string chain;  // Its whole file, which follows each leaf.
};

enum class CertificateUsage { client, server, both };

struct Subject {
  std::string common_name;
  std::string organization;
  CertificateUsage usage = CertificateUsage::client;
  Strings names;  // DNS names and addresses.
};

inline constexpr std::chrono::days leaf_lifetime{365};
inline constexpr std::chrono::days authority_lifetime{3650};

// Both give the content of a certificate file.
[[nodiscard]] Result<std::string> self_sign(const std::string& common_name, const PrivateKey& key,
                                            WallClock::time_point now);
[[nodiscard]] Result<std::string> sign(const Subject& subject, const PublicKey& key, const Authority& authority,
                                       WallClock::time_point now);

}  // namespace podstage
