#pragma once

#include "base/result.h"

namespace podstage {

// One flag of a Kubernetes program: an item of a *-arg list, or a default.
struct Argument {
  enum class Merge { replace, append, prepend };  // name=, name+=, name-=

  std::string name;  // Without dashes.
  std::string value;
  std::string key;               // The setting that it comes from, if any.
  std::optional<Origin> origin;  // Of a user's item.
  Merge merge = Merge::replace;

  [[nodiscard]] std::string flag() const { return fmt::format("--{}={}", name, value); }
  bool operator==(const Argument&) const = default;
};
using Arguments = std::vector<Argument>;

// RKE2's merge: sorted by name; a user's `name=` replaces the default, `name+=` and `name-=` keep it.
[[nodiscard]] Arguments merge_arguments(const Arguments& defaults, const Arguments& user);
// The last one of that name, or nullptr.
[[nodiscard]] const Argument* find_argument(const Arguments& arguments, std::string_view name);
[[nodiscard]] Strings to_flags(const Arguments& arguments);

}  // namespace podstage
