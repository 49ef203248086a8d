#pragma once

#include "base/text.h"

namespace podstage {

inline void expect(bool holds, std::string_view rule) {
  if (holds) return;
  fmt::print(stderr, "broken rule: {}\n", rule);
  std::abort();
}

// In port.cpp.
void fuzz_routes(std::string_view text);
void fuzz_tunnel(std::string_view bytes);

}  // namespace podstage
