#include "reconcile/plan/diff.h"

#include <algorithm>
#include <span>

#include "base/json.h"
#include "base/secrets.h"
#include "base/text.h"
#include "node/pods/document.h"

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

Strings facts_of_pod(std::string_view manifest) {
  const Json pod = read_document(manifest);
  const Json container = value_at(pod, "/spec/containers/0");
  Strings facts{"image " + text_at(container, "/image")};
  for (const Json& argument : value_at(container, "/args")) facts.push_back(text_at(argument, ""));
  for (const Json& variable : value_at(container, "/env")) {
    if (const std::string name = text_at(variable, "/name"); name != "FILE_HASH")
      facts.push_back(fmt::format("{}={}", name, text_at(variable, "/value")));
  }
  std::map<std::string, std::string> sources;
  for (const Json& volume : value_at(pod, "/spec/volumes"))
    sources[text_at(volume, "/name")] = text_at(volume, "/hostPath/path");
  for (const Json& mount : value_at(container, "/volumeMounts")) {
    const std::string source = sources[text_at(mount, "/name")];
    const std::string place = text_at(mount, "/mountPath");
    facts.push_back(fmt::format("mount {}{}{}", source, place == source ? "" : " at " + place,
                                value_at(mount, "/readOnly") == true ? ", read-only" : ""));
  }
  for (const std::string part : {"resources", "livenessProbe", "readinessProbe", "startupProbe", "securityContext"}) {
    const Json fields = value_at(container, '/' + part).flatten();
    for (const auto& [pointer, value] : fields.items()) {
      if (!value.is_null()) facts.push_back(fmt::format("{}{} {}", part, pointer, value.dump()));
    }
  }
  return facts;
}

}  // namespace

Strings pod_differences(std::string_view before, std::string_view after) {
  const Strings old_facts = facts_of_pod(before);
  const Strings new_facts = facts_of_pod(after);
  Strings lines;
  for (const auto& [sign, these, others] : {std::tuple{"- ", &old_facts, &new_facts}, {"+ ", &new_facts, &old_facts}}) {
    for (const std::string& fact : *these) {
      if (!has_item(*others, fact)) lines.push_back(sign + mask_assignment(fact));
    }
  }
  return lines;
}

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
