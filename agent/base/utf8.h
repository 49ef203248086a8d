#pragma once

#include <string_view>

namespace podstage {

// The length of the character that the text starts with; 0 if it starts with none.
[[nodiscard]] std::size_t utf8_length(std::string_view text);
[[nodiscard]] bool is_utf8(std::string_view text);
// Of one whole character.
[[nodiscard]] char32_t code_point(std::string_view character);

}  // namespace podstage
