#pragma once

#include "config/settings/merged_config.h"

// Variables are stored as [name, value] pairs, which keep their order.
namespace podstage {

[[nodiscard]] inline KeyValues as_pairs(const Environment& environment) {
  KeyValues pairs;
  for (const auto& [name, value] : environment) pairs.emplace_back(name, value);
  return pairs;
}

[[nodiscard]] inline Environment as_environment(const KeyValues& pairs) {
  Environment environment;
  for (const auto& [name, value] : pairs) environment.push_back({name, value});
  return environment;
}

}  // namespace podstage
