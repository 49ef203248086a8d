#include "node/daemons/toml_file.h"

#include <algorithm>

#include "base/text.h"

namespace podstage {

Result<toml::table> parse_toml(const TextFile& file) {
  // The parser limits nested values, but would follow a.b.c... until the stack ends.
  constexpr int most_dots = 500;
  int number = 0;
  for (const std::string& line : split_lines(file.text)) {
    ++number;
    if (std::ranges::count(line, '.') > most_dots) {
      return fail_at({file.path, number}, fmt::format("the line has more than the limit of {} dots", most_dots));
    }
  }
  try {
    return toml::parse(file.text);
  } catch (const toml::parse_error& error) {
    return fail_at({file.path, static_cast<int>(error.source().begin.line)},
                   fmt::format("not valid TOML: {}", error.description()), "correct the file, or move it away");
  }
}

}  // namespace podstage
