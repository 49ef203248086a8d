#pragma once

#include <nlohmann/json_fwd.hpp>

namespace podstage {

// Whether `present` has all that `wanted` says. It may have more fields, such as the API's defaults, but no more items.
[[nodiscard]] bool covers(const nlohmann::json& present, const nlohmann::json& wanted);

// `present` with all of `wanted`, and without what only `before` had. What others have added stays.
[[nodiscard]] nlohmann::json merge_three_ways(const nlohmann::json& before, const nlohmann::json& wanted,
                                              nlohmann::json present);

}  // namespace podstage
