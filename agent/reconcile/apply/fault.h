#pragma once

#include "base/result.h"

namespace podstage {

// Why a step failed.
struct Fault {
  enum class Source { other, image, daemon, pod };

  Fault(Error cause) : error(std::move(cause)) {}  // Implicit, so that TRY works in a step.
  Fault(Error cause, Source from, std::string name = {})
      : error(std::move(cause)), source(from), component(std::move(name)) {}

  Error error;
  Source source = Source::other;
  std::string component;  // The pod or daemon that did not come up.
  Strings last_lines;
  bool exited = false;  // As opposed to running out of time.
};
using StepResult = tl::expected<void, Fault>;

// The error with the last lines below it.
[[nodiscard]] inline Error with_last_lines(Error error, const Strings& last_lines) {
  constexpr std::size_t widest = 400;
  for (const std::string& line : last_lines) error.problem += "\n  | " + line.substr(0, widest);
  return error;
}

// The error with what has caused it, and that one's remedy.
[[nodiscard]] inline Error with_cause(Error error, const std::optional<Error>& cause) {
  if (!cause) return error;
  error.problem += "\n  cause: " + describe(Error{cause->origin, cause->problem});
  error.remedy = cause->remedy;
  return error;
}

}  // namespace podstage
