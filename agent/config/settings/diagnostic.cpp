#include "config/settings/diagnostic.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"

namespace podstage {
namespace {

// Levenshtein's, or `limit` if it is that or more.
std::size_t edit_distance(std::string_view from, std::string_view to, std::size_t limit) {
  if (from.size() >= to.size() + limit || to.size() >= from.size() + limit) return limit;
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
    if (std::ranges::min(row) >= limit) return limit;
  }
  return std::min(row.back(), limit);
}

}  // namespace

std::string_view name_of(Severity severity) {
  constexpr std::array names{"note", "warning", "error"};
  return names[static_cast<std::size_t>(severity)];
}

std::size_t count_of(const Diagnostics& diagnostics, Severity severity) {
  return std::ranges::count(diagnostics, severity, &Diagnostic::severity);
}

Result<> require_no_errors(const Diagnostics& diagnostics) {
  const auto first = std::ranges::find(diagnostics, Severity::error, &Diagnostic::severity);
  if (first == diagnostics.end()) return {};
  Error error = first->error;
  if (const std::size_t more = count_of(diagnostics, Severity::error) - 1; more > 0) {
    error.problem += fmt::format(" (`podstage config check` shows {})", counted(more, "more error"));
  }
  return fail(std::move(error));
}

std::optional<std::string_view> nearest_word(std::string_view word, const std::vector<std::string_view>& candidates) {
  std::string plain = to_lower(word);
  std::ranges::replace(plain, '_', '-');
  std::optional<std::string_view> nearest;
  std::size_t limit = std::min<std::size_t>(plain.size() / 3 + 2, 6);
  for (const std::string_view candidate : candidates) {
    const std::size_t distance = edit_distance(plain, to_lower(candidate), limit);
    if (distance < limit && distance < candidate.size()) {
      limit = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace podstage
