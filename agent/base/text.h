#pragma once

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdint>

#include "base/result.h"

namespace podstage {

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string to_lower(std::string_view text);
// Keeps empty pieces.
[[nodiscard]] Strings split(std::string_view text, char separator);
// Without line ends (LF, CRLF or CR) or a leading byte order mark.
[[nodiscard]] Strings split_lines(std::string_view text);
[[nodiscard]] std::string join(const Strings& pieces, std::string_view separator);
// What stands before and after the first separator, if there is one.
[[nodiscard]] std::optional<std::pair<std::string_view, std::string_view>> cut(std::string_view text, char separator);
[[nodiscard]] bool contains(std::string_view text, std::string_view part);

template <class Items, class Item>
[[nodiscard]] bool has_item(const Items& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

template <class Item>
void add_once(std::vector<Item>& items, const std::type_identity_t<Item>& item) {
  if (!has_item(items, item)) items.push_back(item);
}

// The whole text must be the number.
template <class Integer>
[[nodiscard]] std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// "1.4 GiB"; "12 ms", "3.2 s"; "1 image", "2 images".
[[nodiscard]] std::string format_bytes(std::uint64_t bytes);
[[nodiscard]] std::string format_duration(std::chrono::nanoseconds duration);
[[nodiscard]] std::string counted(std::size_t count, std::string_view noun);
// "a, b, c and 4 more"
[[nodiscard]] std::string abridged(const Strings& names, std::ptrdiff_t shown = 3);
// RFC 3339, UTC, whole seconds.
[[nodiscard]] std::string format_time(std::chrono::system_clock::time_point time);
// RFC 3339, in any zone. Fractions of a second are dropped.
[[nodiscard]] std::optional<std::chrono::system_clock::time_point> parse_time(const std::string& text);
// Columns padded to their widest cell, a line for each row.
[[nodiscard]] std::string format_table(const std::vector<Strings>& rows);

}  // namespace podstage
