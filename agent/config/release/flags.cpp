#include "config/release/flags.h"

#include "base/text.h"
#include "config/release/tables.h"

namespace podstage {

std::vector<std::string_view> known_flags(const Version& version, std::string_view program) {
  const std::string start = fmt::format("\n1.{}\t{}\t", version.minor, program);
  const std::size_t row = flag_table.find(start);
  if (row == std::string_view::npos) return {};
  std::string_view rest = flag_table.substr(row + start.size());
  rest = rest.substr(0, rest.find('\n'));
  std::vector<std::string_view> flags;
  while (const auto parts = cut(rest, ' ')) {
    flags.push_back(parts->first);
    rest = parts->second;
  }
  flags.push_back(rest);
  return flags;
}

bool is_old_logging_flag(std::string_view name) {
  constexpr std::array names{"add-dir-header", "alsologtostderr",   "log-backtrace-at", "log-dir",
                             "log-file",       "log-file-max-size", "logtostderr",      "one-output",
                             "skip-headers",   "skip-log-headers",  "stderrthreshold"};
  return has_item(names, name);
}

}  // namespace podstage
