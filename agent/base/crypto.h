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
[[nodiscard]] std::string random_bytes(std::size_t count);
[[nodiscard]] std::string to_hex(std::string_view bytes);
[[nodiscard]] std::string to_base64(std::string_view bytes);
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

}  // namespace podstage
