#include "reconcile/plan/diff.h"

#include <algorithm>
#include <span>

#include "base/secrets.h"
#include "base/text.h"

namespace podstage {
namespace {

struct DiffLine {
  char sign = ' ';
  std::size_t before = 0;  // The position on each side, from 0.
  std::size_t after = 0;
};

// By longest common subsequence. Past the limit, which no generated file nears, all is removed and added.
std::vector<DiffLine> align(const Strings& before, const Strings& after) {
  constexpr std::size_t most_cells = 4'000'000;
  const std::size_t width = after.size() + 1;
  const bool searched = (before.size() + 1) * width <= most_cells;
  std::vector<std::uint16_t> common(searched ? (before.size() + 1) * width : 0);
  for (std::size_t i = before.size(); searched && i-- > 0;) {
    for (std::size_t j = after.size(); j-- > 0;) {
      common[i * width + j] = before[i] == after[j] ? common[(i + 1) * width + j + 1] + 1
                                                    : std::max(common[(i + 1) * width + j], common[i * width + j + 1]);
    }
  }
  std::vector<DiffLine> lines;
  for (std::size_t i = 0, j = 0; i < before.size() || j < after.size();) {
    const bool both = i < before.size() && j < after.size();
    if (both && before[i] == after[j]) {
      lines.push_back({' ', i++, j++});
    } else if (both ? !searched || common[(i + 1) * width + j] >= common[i * width + j + 1] : i < before.size()) {
      lines.push_back({'-', i++, j});
    } else {
      lines.push_back({'+', i, j++});
    }
  }
  return lines;
}

// As `diff -u` writes it, so that pagers and review tools can read a plan.
std::string header_of(std::span<const DiffLine> hunk) {
  const auto range = [&](std::size_t start, char absent) {
    const auto count = std::ssize(hunk) - std::ranges::count(hunk, absent, &DiffLine::sign);
    return count == 1 ? std::to_string(start + 1) : fmt::format("{},{}", count == 0 ? start : start + 1, count);
  };
  return fmt::format("@@ -{} +{} @@", range(hunk.front().before, '+'), range(hunk.front().after, '-'));
}

}  // namespace

Strings masked_diff(std::string_view before, std::string_view after) {
  constexpr std::size_t context = 2;
  const Strings old_lines = split_lines(before);
  const Strings new_lines = split_lines(after);
  const Strings old_shown = mask_secrets(old_lines);
  const Strings new_shown = mask_secrets(new_lines);
  const std::vector<DiffLine> lines = align(old_lines, new_lines);
  const auto is_shown = [&](std::size_t at) {
    for (std::size_t i = at - std::min(at, context); i <= at + context && i < lines.size(); ++i) {
      if (lines[i].sign != ' ') return true;
    }
    return false;
  };
  Strings diff;
  for (std::size_t first = 0, end = 0; first < lines.size(); first = ++end) {
    while (end < lines.size() && is_shown(end)) ++end;
    const auto hunk = std::span(lines).subspan(first, end - first);
    if (hunk.empty()) continue;
    diff.push_back(header_of(hunk));
    for (const auto& [sign, old_at, new_at] : hunk) {
      diff.push_back(sign + (sign == '+' ? new_shown[new_at] : old_shown[old_at]));
    }
  }
  return diff;
}

}  // namespace podstage
