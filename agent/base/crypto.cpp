#include "base/crypto.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <span>
#include <stdexcept>

namespace podstage {
namespace {

unsigned char* octets(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
const unsigned char* octets(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }

// These calls fail only when OpenSSL itself is broken, and no caller could go on without them.
void require_openssl(int status) {
  if (status != 1) throw std::runtime_error("OpenSSL offers no SHA-256 or no random numbers; check openssl.cnf");
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require_openssl(EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr));
}

void Sha256::update(std::string_view bytes) {
  require_openssl(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
}

std::string Sha256::finish() {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  require_openssl(EVP_DigestFinal_ex(context_.get(), octets(digest), nullptr));
  return to_hex(digest);
}

std::string sha256_hex(std::string_view bytes) {
  Sha256 hash;
  hash.update(bytes);
  return hash.finish();
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  require_openssl(RAND_bytes(octets(bytes), static_cast<int>(count)));
  return bytes;
}

std::string to_hex(std::string_view bytes) {
  return fmt::format("{:02x}", fmt::join(std::span(octets(bytes), bytes.size()), ""));
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(static_cast<std::size_t>(EVP_EncodeBlock(octets(text), octets(bytes), static_cast<int>(bytes.size()))));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(octets(bytes), octets(text), static_cast<int>(text.size()));
  if (size < 0) return std::nullopt;
  // OpenSSL counts the padding as data.
  const int padding = static_cast<int>(text.ends_with("=")) + static_cast<int>(text.ends_with("=="));
  bytes.resize(static_cast<std::size_t>(size - padding));
  return bytes;
}

}  // namespace podstage
