#include "config/release/program_names.h"

#include "base/text.h"
#include "config/release/tables.h"

namespace podstage {

ProgramNames::ProgramNames(std::string_view program, std::string_view kind, int minor) : minor_(minor) {
  const std::string start = fmt::format("\n{}\t{}\t", program, kind);
  std::string_view rest = name_table.substr(std::min(name_table.find(start), name_table.size()));
  const auto cell = [&] {
    const std::string_view text = rest.substr(0, rest.find_first_of("\t\n"));
    rest.remove_prefix(text.size() + (rest[text.size()] == '\t' ? 1 : 0));
    return text;
  };
  const auto minor_cell = [&] { return parse_integer<int>(cell().substr(2)).value_or(0); };
  while (rest.starts_with(start)) {
    rest.remove_prefix(start.size());
    rows_.push_back({cell(), cell(), minor_cell(), minor_cell()});
  }
  if (rows_.empty()) return;
  nearest_ = std::clamp(minor, std::ranges::min(rows_, {}, &KnownName::first).first,
                        std::ranges::max(rows_, {}, &KnownName::last).last);
}

const KnownName* ProgramNames::find(std::string_view name) const {
  const auto same = std::ranges::equal_range(rows_, name, {}, &KnownName::name);
  const auto found = std::ranges::find_if(same, [&](const KnownName& row) { return has(row); });
  return found != same.end() ? &*found : nullptr;
}

const KnownName* ProgramNames::find_in_any_version(std::string_view name) const {
  const auto same = std::ranges::equal_range(rows_, name, {}, &KnownName::name);
  return same.empty() ? nullptr : same.front().first > nearest_ ? &same.front() : &same.back();
}

std::vector<std::string_view> ProgramNames::names() const {
  std::vector<std::string_view> names;
  for (const KnownName& row : rows_) {
    if (has(row)) names.push_back(row.name);
  }
  return names;
}

ProgramNames etcd_fields(const Reference& image) {
  constexpr int unknown = 1000;
  const Strings numbers = split(image.tag, '.');  // v3.6.7-k3s1-build20260227
  const bool is_version = numbers.size() > 2 && numbers[0].ends_with('3');
  return {"etcd", "field", is_version ? parse_integer<int>(numbers[1]).value_or(unknown) : unknown};
}

bool is_old_logging_flag(std::string_view name) {
  constexpr std::array names{"add-dir-header", "alsologtostderr",   "log-backtrace-at", "log-dir",
                             "log-file",       "log-file-max-size", "logtostderr",      "one-output",
                             "skip-headers",   "skip-log-headers",  "stderrthreshold"};
  return has_item(names, name);
}

}  // namespace podstage
