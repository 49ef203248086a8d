#include "base/crypto.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <span>
#include <stdexcept>

#include "base/handle.h"

namespace podstage {
namespace {

unsigned char* octets(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
const unsigned char* octets(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }

// These calls fail only when OpenSSL itself is broken, and no caller could go on without them.
void require_openssl(int status) {
  if (status != 1) throw std::runtime_error("OpenSSL lacks an algorithm or random numbers; check openssl.cnf");
}

constexpr std::size_t key_size = 32;
constexpr std::size_t nonce_size = 12;
constexpr std::size_t tag_size = 16;

// Sets `tag` when it encrypts, and checks it when it decrypts.
std::optional<std::string> run_gcm(bool encrypts, std::string_view key, std::string_view nonce, std::string_view input,
                                   std::string& tag) {
  const Handle<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> context{EVP_CIPHER_CTX_new()};
  std::string output(input.size(), '\0');
  int size = 0;
  require_openssl(
      EVP_CipherInit_ex(context.get(), EVP_aes_256_gcm(), nullptr, octets(key), octets(nonce), encrypts ? 1 : 0));
  require_openssl(
      EVP_CipherUpdate(context.get(), octets(output), &size, octets(input), static_cast<int>(input.size())));
  if (!encrypts) require_openssl(EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_SET_TAG, tag_size, tag.data()));
  if (EVP_CipherFinal_ex(context.get(), octets(output), &size) != 1) return std::nullopt;
  if (encrypts) require_openssl(EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_GET_TAG, tag_size, tag.data()));
  return output;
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

std::string sha1_hex(std::string_view bytes) {
  std::string digest(20, '\0');
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr, EVP_sha1(), nullptr);
  return to_hex(digest);
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string digest(32, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), reinterpret_cast<const unsigned char*>(bytes.data()),
       bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return digest;
}

std::string sha256_base32(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
  std::string bits;
  for (const char digit : sha256_hex(bytes))
    bits += fmt::format("{:04b}", std::stoi(std::string(1, digit), nullptr, 16));
  bits += "0000";
  std::string text;
  for (std::size_t at = 0; at < bits.size(); at += 5) text += digits[std::stoul(bits.substr(at, 5), nullptr, 2)];
  return text + "====";
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  require_openssl(RAND_bytes(octets(bytes), static_cast<int>(count)));
  return bytes;
}

std::string to_hex(std::string_view bytes) {
  return fmt::format("{:02x}", fmt::join(std::span(octets(bytes), bytes.size()), ""));
}

std::optional<std::string> from_hex(std::string_view text) {
  std::string bytes(text.size() / 2, '\0');
  if (OPENSSL_hexstr2buf_ex(octets(bytes), bytes.size(), nullptr, std::string(text).c_str(), '\0') != 1) return {};
  return bytes;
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

bool is_same_secret(std::string_view one, std::string_view other) {
  const std::string digest = sha256_hex(one);
  return CRYPTO_memcmp(digest.data(), sha256_hex(other).data(), digest.size()) == 0;
}

std::optional<std::string> scrypt(std::string_view password, std::string_view salt, ScryptCost cost) {
  constexpr std::uint64_t most_memory = 40 << 20;
  std::string key(64, '\0');
  if (cost.log2_rounds >= 32 || cost.lanes > 16 ||
      EVP_PBE_scrypt(password.data(), password.size(), octets(salt), salt.size(), 1U << cost.log2_rounds,
                     cost.block_size, cost.lanes, most_memory, octets(key), key.size()) != 1) {
    return std::nullopt;
  }
  return key;
}

std::string derive_key(std::string_view password, std::string_view salt, int rounds) {
  std::string key(key_size, '\0');
  require_openssl(PKCS5_PBKDF2_HMAC_SHA1(password.data(), static_cast<int>(password.size()), octets(salt),
                                         static_cast<int>(salt.size()), rounds, key_size, octets(key)));
  return key;
}

std::string seal(std::string_view key, std::string_view plain) {
  const std::string nonce = random_bytes(nonce_size);
  std::string tag(tag_size, '\0');
  const auto hidden = run_gcm(/*encrypts=*/true, key, nonce, plain, tag);
  require_openssl(hidden ? 1 : 0);
  return nonce + hidden.value_or("") + tag;
}

std::optional<std::string> unseal(std::string_view key, std::string_view sealed) {
  if (sealed.size() < nonce_size + tag_size) return std::nullopt;
  std::string tag(sealed.substr(sealed.size() - tag_size));
  return run_gcm(/*encrypts=*/false, key, sealed.substr(0, nonce_size),
                 sealed.substr(nonce_size, sealed.size() - nonce_size - tag_size), tag);
}

}  // namespace podstage
