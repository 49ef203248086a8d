#include "base/utf8.h"

#include <algorithm>
#include <array>
#include <bit>

namespace podstage {

char32_t code_point(std::string_view character) {
  char32_t code =
      static_cast<unsigned char>(character[0]) & (character.size() == 1 ? 0x7fU : 0x7fU >> character.size());
  for (const unsigned char byte : character.substr(1)) code = (code << 6) | (byte & 0x3fU);
  return code;
}

std::size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  const auto length = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(text[0])));
  if (length == 0) return 1;
  const auto continues = [](unsigned char byte) { return (byte & 0xc0U) == 0x80; };
  if (length == 1 || length > 4 || length > text.size() ||
      !std::ranges::all_of(text.substr(1, length - 1), continues)) {
    return 0;
  }
  constexpr std::array<char32_t, 5> lowest{0, 0, 0x80, 0x800, 0x10000};
  const char32_t code = code_point(text.substr(0, length));
  return code < lowest[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : length;
}

bool is_utf8(std::string_view text) {
  while (const std::size_t length = utf8_length(text)) text.remove_prefix(length);
  return text.empty();
}

}  // namespace podstage
