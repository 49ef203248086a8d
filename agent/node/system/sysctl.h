#pragma once

#include "base/result.h"

// The host's kernel settings: never for use under --root.
namespace podstage {

struct Sysctl {
  std::string_view name;  // With dots.
  long value = 0;

  [[nodiscard]] std::string text() const { return fmt::format("{}={}", name, value); }
};

// Empty if this kernel has none of that name.
[[nodiscard]] std::optional<long> read_sysctl(std::string_view name);
[[nodiscard]] bool is_writable_sysctl(std::string_view name);
[[nodiscard]] Result<> write_sysctl(const Sysctl& setting);

}  // namespace podstage
