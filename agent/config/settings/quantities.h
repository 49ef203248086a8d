#pragma once

#include <chrono>

#include "config/settings/settings.h"

// Go's and Kubernetes' spellings of amounts.
namespace podstage {

// "true", "T", "1" and the like.
[[nodiscard]] std::optional<bool> parse_go_bool(std::string_view text);
// "1h30m", "1.5s", "0"
[[nodiscard]] std::optional<std::chrono::nanoseconds> parse_go_duration(std::string_view text);
// "1h30m0s", "500ms"
[[nodiscard]] std::string format_go_duration(std::chrono::nanoseconds duration);

// "1024Mi" gives 1Gi, and "0.5" gives 500m.
[[nodiscard]] std::optional<Quantity> parse_quantity(std::string_view text);
// In cores or bytes.
[[nodiscard]] double amount_of(const Quantity& quantity);

}  // namespace podstage
