#pragma once

#include <openssl/types.h>

#include <memory>

#include "base/result.h"

namespace podstage {

class Sha256 {
 public:
  Sha256();
  void update(std::string_view bytes);
  // 64 hex digits. Ends the hash.
  [[nodiscard]] std::string finish();

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

[[nodiscard]] std::string sha256_hex(std::string_view bytes);
// Only for names that RKE2 makes with it.
[[nodiscard]] std::string sha1_hex(std::string_view bytes);

// 32 bytes.
[[nodiscard]] std::string hmac_sha256(std::string_view key, std::string_view bytes);
[[nodiscard]] std::string sha256_base32(std::string_view bytes);
[[nodiscard]] std::string random_bytes(std::size_t count);
[[nodiscard]] std::string to_hex(std::string_view bytes);
[[nodiscard]] std::optional<std::string> from_hex(std::string_view text);
[[nodiscard]] std::string to_base64(std::string_view bytes);
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

// The time that it takes tells nothing of either text, not even its length.
[[nodiscard]] bool is_same_secret(std::string_view one, std::string_view other);

struct ScryptCost {
  unsigned log2_rounds = 15;
  unsigned block_size = 8;
  unsigned lanes = 1;
};
// 64 bytes. Empty if the cost is not valid, or needs more than 40 MiB.
[[nodiscard]] std::optional<std::string> scrypt(std::string_view password, std::string_view salt, ScryptCost cost);

// PBKDF2 with HMAC-SHA1: a key for the two below.
[[nodiscard]] std::string derive_key(std::string_view password, std::string_view salt, int rounds);
// AES-256-GCM: a random nonce, the ciphertext and the tag.
[[nodiscard]] std::string seal(std::string_view key, std::string_view plain);
// Empty if the key is wrong or the bytes were changed.
[[nodiscard]] std::optional<std::string> unseal(std::string_view key, std::string_view sealed);

}  // namespace podstage
