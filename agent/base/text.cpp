#include "base/text.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>

namespace podstage {

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\n\v\f\r";
  const auto first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

Strings split(std::string_view text, char separator) {
  Strings pieces;
  while (const auto parts = cut(text, separator)) {
    pieces.emplace_back(parts->first);
    text = parts->second;
  }
  pieces.emplace_back(text);
  return pieces;
}

Strings split_lines(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  Strings lines;
  while (!text.empty()) {
    text.remove_prefix(lines.emplace_back(text.substr(0, text.find_first_of("\r\n"))).size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
  }
  return lines;
}

std::string join(const Strings& pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::optional<std::pair<std::string_view, std::string_view>> cut(std::string_view text, char separator) {
  const auto at = text.find(separator);
  if (at == std::string_view::npos) return std::nullopt;
  return std::pair{text.substr(0, at), text.substr(at + 1)};
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::string format_bytes(std::uint64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, units[unit]);
}

std::string format_duration(std::chrono::nanoseconds duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  return seconds < 1 ? fmt::format("{:.0f} ms", seconds * 1000) : fmt::format("{:.1f} s", seconds);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string abridged(const Strings& names, std::ptrdiff_t shown) {
  if (std::ssize(names) <= shown) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + shown}, ", "), std::ssize(names) - shown);
}

std::string format_time(std::chrono::system_clock::time_point time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

std::optional<std::chrono::system_clock::time_point> parse_time(const std::string& text) {
  std::tm fields{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (rest == nullptr || ::strptime(rest + std::strspn(rest, ".0123456789"), "%z", &fields) == nullptr) {
    return std::nullopt;
  }
  fields.tm_year = std::clamp(fields.tm_year, 0, 2200 - 1900);  // The clock ends in 2262.
  const std::time_t ahead_of_utc = fields.tm_gmtoff;
  return std::chrono::system_clock::from_time_t(::timegm(&fields) - ahead_of_utc);
}

std::string format_table(const std::vector<Strings>& rows) {
  std::vector<std::size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (const Strings& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}", row[i], widths[i] + 2);
    table += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

}  // namespace podstage
