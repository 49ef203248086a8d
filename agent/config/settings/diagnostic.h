#pragma once

#include "base/result.h"

namespace podstage {

// Whatever RKE2 accepts and runs is at most a warning. A note is no fault.
enum class Severity { note, warning, error };

struct Diagnostic {
  Severity severity = Severity::error;
  Error error;
  bool operator==(const Diagnostic&) const = default;
};
using Diagnostics = std::vector<Diagnostic>;

[[nodiscard]] std::string_view name_of(Severity severity);
[[nodiscard]] std::size_t count_of(const Diagnostics& diagnostics, Severity severity);
// Fails with the first error, saying how many more `config check` shows.
[[nodiscard]] Result<> require_no_errors(const Diagnostics& diagnostics);

// The candidate that `word` is probably a misspelling of.
[[nodiscard]] std::optional<std::string_view> nearest_word(std::string_view word,
                                                           const std::vector<std::string_view>& candidates);

}  // namespace podstage
