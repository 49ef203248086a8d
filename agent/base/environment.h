#pragma once

#include "base/result.h"

namespace podstage {

struct Variable {
  std::string name;
  std::string value;
  bool operator==(const Variable&) const = default;
};

// In process order, which manifests keep.
using Environment = std::vector<Variable>;

[[nodiscard]] Environment process_environment();
// Empty if it is not set.
[[nodiscard]] std::string value_of(const Environment& environment, std::string_view name);
// `base`, with each variable of `overrides` replaced in place or added at the end.
[[nodiscard]] Environment overlay(Environment base, const Environment& overrides);

}  // namespace podstage
