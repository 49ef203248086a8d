#include "node/pki/x509.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cstring>

#include "base/crypto.h"
#include "base/handle.h"
#include "base/net/address.h"

namespace podstage {
namespace {

using Bio = Handle<BIO, BIO_free>;
using OwnedX509 = Handle<X509, X509_free>;

const unsigned char* as_octets(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

Bio reader_of(std::string_view text) { return Bio{BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))}; }

// OpenSSL would otherwise ask for one on the terminal.
int no_passphrase(char*, int, int, void*) { return -1; }

Failure openssl_failure(std::string_view action) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return fail(fmt::format("OpenSSL cannot {}: {}", action, reason != nullptr ? reason : "no reason given"));
}

template <class Write>
Result<std::string> written_text(std::string_view action, const Write& write) {
  const Bio memory{BIO_new(BIO_s_mem())};
  if (!memory || write(memory.get()) != 1) return openssl_failure(action);
  char* data = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &data);
  return std::string(data, static_cast<std::size_t>(size));
}

Result<std::string> traditional_pem(const Handle<EVP_PKEY, EVP_PKEY_free>& key) {
  return written_text("make a key", [&](BIO* out) {
    return key ? PEM_write_bio_PrivateKey_traditional(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr) : 0;
  });
}

std::string subject_field(const X509* certificate, int field) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int index = X509_NAME_get_index_by_NID(subject, field, -1);
  if (index < 0) return {};
  const ASN1_STRING* text = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index));
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)), static_cast<std::size_t>(text->length)};
}

WallClock::time_point time_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  // The clock ends in 2262, and some CAs are valid until 9999.
  constexpr int last_year = 2200 - 1900;
  parts.tm_year = std::min(parts.tm_year, last_year);
  return WallClock::from_time_t(::timegm(&parts));
}

// As a plain UTF8String, since OpenSSL's usual way refuses the more than 64 characters of a long node name.
bool add_subject_field(X509* certificate, int field, const std::string& text) {
  return text.empty() || X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), field, V_ASN1_UTF8STRING,
                                                    as_octets(text), static_cast<int>(text.size()), -1, 0) == 1;
}

bool add_extension(X509* certificate, X509* issuer, int kind, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const Handle<X509_EXTENSION, X509_EXTENSION_free> extension{X509V3_EXT_conf_nid(nullptr, &context, kind, value)};
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

// Not through add_extension(), whose syntax a name could break out of.
bool add_names(X509* certificate, const Strings& names) {
  if (names.empty()) return true;
  const Handle<GENERAL_NAMES, GENERAL_NAMES_free> list{GENERAL_NAMES_new()};
  for (const std::string& name : names) {
    const int kind = parse_address(name) ? GEN_IPADD : GEN_DNS;
    GENERAL_NAME* entry = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, kind, name.c_str(), 0);
    if (entry == nullptr || sk_GENERAL_NAME_push(list.get(), entry) == 0) return false;
  }
  return X509_add1_ext_i2d(certificate, NID_subject_alt_name, list.get(), 0, X509V3_ADD_DEFAULT) == 1;
}

Result<OwnedX509> draft_certificate(const Subject& subject, const PublicKey& key, WallClock::time_point from,
                                    WallClock::time_point until) {
  std::uint64_t serial = 0;
  std::memcpy(&serial, random_bytes(sizeof serial).data(), sizeof serial);
  OwnedX509 draft{X509_new()};
  const bool filled = draft && X509_set_version(draft.get(), X509_VERSION_3) == 1 &&
                      ASN1_INTEGER_set_uint64(X509_get_serialNumber(draft.get()), serial >> 1) == 1 &&
                      ASN1_TIME_set(X509_getm_notBefore(draft.get()), WallClock::to_time_t(from)) != nullptr &&
                      ASN1_TIME_set(X509_getm_notAfter(draft.get()), WallClock::to_time_t(until)) != nullptr &&
                      add_subject_field(draft.get(), NID_organizationName, subject.organization) &&
                      add_subject_field(draft.get(), NID_commonName, subject.common_name) &&
                      X509_set_pubkey(draft.get(), key.get()) == 1 && add_names(draft.get(), subject.names);
  if (!filled) return openssl_failure(fmt::format("make a certificate for {}", subject.common_name));
  return draft;
}

const EVP_MD* digest_for(const PrivateKey& key) {
  return EVP_PKEY_is_a(key.get(), "ED25519") == 1 ? nullptr : EVP_sha256();
}

Result<std::string> signed_pem(X509* draft, const X509* issuer, const PrivateKey& key) {
  if (X509_set_issuer_name(draft, X509_get_subject_name(issuer)) != 1 ||
      X509_sign(draft, key.get(), digest_for(key)) <= 0) {
    return openssl_failure("sign a certificate");
  }
  return written_text("write a certificate", [&](BIO* out) { return PEM_write_bio_X509(out, draft); });
}

// Told the kind of key, OpenSSL 3.0 is four times as quick, and each pass reads 22 of this kind.
EVP_PKEY* read_sec1_key(std::string_view block) {
  unsigned char* bytes = nullptr;
  long size = 0;
  if (PEM_bytes_read_bio(&bytes, &size, nullptr, PEM_STRING_ECPRIVATEKEY, reader_of(block).get(), no_passphrase,
                         nullptr) != 1) {
    return nullptr;
  }
  const ScopeGuard wipe([&] { OPENSSL_clear_free(bytes, static_cast<std::size_t>(size)); });
  const unsigned char* cursor = bytes;
  return d2i_PrivateKey(EVP_PKEY_EC, nullptr, &cursor, size);
}

// Certificates start in the past, for peers whose clocks are behind.
constexpr std::chrono::hours clock_skew{1};

}  // namespace

Strings pem_blocks(std::string_view text, std::string_view label) {
  const std::string ending = fmt::format("{}-----", label);
  Strings blocks;
  std::string block;
  for (const std::string& padded : split_lines(text)) {
    const std::string_view line = trim(padded);
    if (block.empty() && !(line.starts_with("-----BEGIN ") && line.ends_with(ending))) continue;
    block.append(line).push_back('\n');
    if (line.starts_with("-----END ")) blocks.push_back(std::exchange(block, {}));
  }
  return blocks;
}

std::string first_pem_block(std::string_view text, std::string_view label) {
  const Strings blocks = pem_blocks(text, label);
  return blocks.empty() ? "" : blocks.front();
}

Result<PublicKey> PublicKey::of_request(std::string_view der) {
  constexpr int least_strength = 112;  // In bits, as RSA 2048 has.
  const ScopeGuard forget_faults(ERR_clear_error);
  const unsigned char* cursor = as_octets(der);
  const Handle<X509_REQ, X509_REQ_free> request{d2i_X509_REQ(nullptr, &cursor, static_cast<long>(der.size()))};
  PublicKey key;
  key.key_.reset(request ? X509_REQ_get_pubkey(request.get()) : nullptr, EVP_PKEY_free);
  if (!key.key_ || X509_REQ_verify(request.get(), key.get()) != 1)
    return fail("the body is not a signing request in DER form");
  if (EVP_PKEY_get_security_bits(key.get()) < least_strength) return fail("the key is too weak");
  return key;
}

Result<std::string> PrivateKey::signing_request() const {
  const Handle<X509_REQ, X509_REQ_free> request{X509_REQ_new()};
  return written_text("make a signing request", [&](BIO* out) {
    const bool is_made = request && X509_REQ_set_pubkey(request.get(), get()) == 1 &&
                         X509_REQ_sign(request.get(), get(), digest_for(*this)) > 0;
    return is_made ? i2d_X509_REQ_bio(out, request.get()) : 0;
  });
}

Result<std::string> PrivateKey::generate_p256() {
  return traditional_pem(Handle<EVP_PKEY, EVP_PKEY_free>{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")});
}

Result<std::string> PrivateKey::generate_rsa() {
  return traditional_pem(Handle<EVP_PKEY, EVP_PKEY_free>{EVP_RSA_gen(2048)});
}

Result<PrivateKey> PrivateKey::parse(std::string_view pem, const std::string& name) {
  const std::string block = first_pem_block(pem, "PRIVATE KEY");
  PrivateKey key;
  key.key_.reset(block.starts_with("-----BEGIN EC ")
                     ? read_sec1_key(block)
                     : PEM_read_bio_PrivateKey(reader_of(block).get(), nullptr, no_passphrase, nullptr),
                 EVP_PKEY_free);
  ERR_clear_error();
  if (!key.key_) return fail_at({name}, "not an unencrypted private key in PEM form", "restore the file from a backup");
  return key;
}

bool PrivateKey::operator==(const PrivateKey& other) const { return EVP_PKEY_eq(get(), other.get()) == 1; }

Result<Certificate> Certificate::parse(std::string_view pem, const std::string& name) {
  const std::string block = first_pem_block(pem, "CERTIFICATE");
  Certificate parsed;
  parsed.certificate_.reset(PEM_read_bio_X509(reader_of(block).get(), nullptr, nullptr, nullptr), X509_free);
  ERR_clear_error();
  if (!parsed.certificate_) return fail_at({name}, "not a certificate in PEM form", "restore the file from a backup");
  return parsed;
}

std::string Certificate::common_name() const { return subject_field(get(), NID_commonName); }
std::string Certificate::organization() const { return subject_field(get(), NID_organizationName); }
WallClock::time_point Certificate::not_before() const { return time_of(X509_get0_notBefore(get())); }
WallClock::time_point Certificate::not_after() const { return time_of(X509_get0_notAfter(get())); }
bool Certificate::is_authority() const { return X509_check_ca(get()) != 0; }

bool Certificate::lists(const std::string& name) const {
  if (parse_address(name)) return covers(name);
  constexpr unsigned literally = X509_CHECK_FLAG_NO_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT;
  return X509_check_host(get(), name.data(), name.size(), literally, nullptr) == 1;
}

bool Certificate::covers(const std::string& host) const {
  if (parse_address(host)) return X509_check_ip_asc(get(), host.c_str(), 0) == 1;
  return X509_check_host(get(), host.data(), host.size(), X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, nullptr) == 1;
}

bool Certificate::belongs_to(const PrivateKey& key) const {
  const ScopeGuard forget_mismatch(ERR_clear_error);
  return X509_check_private_key(get(), key.get()) == 1;
}

bool Certificate::is_signed_by(const Certificate& authority) const {
  const ScopeGuard forget_mismatch(ERR_clear_error);
  return X509_check_issued(authority.get(), get()) == X509_V_OK &&
         X509_verify(get(), X509_get0_pubkey(authority.get())) == 1;
}

std::string Certificate::der() const {
  std::string bytes(static_cast<std::size_t>(i2d_X509(get(), nullptr)), '\0');
  auto* out = reinterpret_cast<unsigned char*>(bytes.data());
  i2d_X509(get(), &out);
  return bytes;
}

Result<std::string> self_sign(const std::string& common_name, const PrivateKey& key, WallClock::time_point now) {
  const OwnedX509 owner = TRY(draft_certificate({common_name}, key, now - clock_skew, now + authority_lifetime));
  X509* draft = owner.get();
  if (!add_extension(draft, draft, NID_key_usage, "critical,digitalSignature,keyEncipherment,keyCertSign") ||
      !add_extension(draft, draft, NID_basic_constraints, "critical,CA:TRUE") ||
      !add_extension(draft, draft, NID_subject_key_identifier, "hash")) {
    return openssl_failure("make a CA");
  }
  return signed_pem(draft, draft, key);
}

Result<std::string> sign(const Subject& subject, const PublicKey& key, const Authority& authority,
                         WallClock::time_point now) {
  constexpr std::array usages{"clientAuth", "serverAuth", "serverAuth,clientAuth"};
  const auto from = std::max<WallClock::time_point>(now - clock_skew, authority.certificate.not_before());
  // A clock that is not set yet must not give a certificate that ends before it starts.
  const OwnedX509 owner = TRY(draft_certificate(subject, key, from, std::max(now, from) + leaf_lifetime));
  X509* draft = owner.get();
  X509* issuer = authority.certificate.get();
  if (!add_extension(draft, issuer, NID_key_usage, "critical,digitalSignature,keyEncipherment") ||
      !add_extension(draft, issuer, NID_ext_key_usage, usages[static_cast<std::size_t>(subject.usage)]) ||
      (X509_get0_subject_key_id(issuer) != nullptr &&
       !add_extension(draft, issuer, NID_authority_key_identifier, "keyid"))) {
    return openssl_failure(fmt::format("make a certificate for {}", subject.common_name));
  }
  return TRY(signed_pem(draft, issuer, authority.key)) + authority.chain;
}

}  // namespace podstage
