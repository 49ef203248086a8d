#pragma once

#include "base/json.h"

// Go's values as JSON: a struct is an object, a nil pointer is null, and a map is what make_map() makes.
namespace podstage::go {

inline constexpr std::size_t most_bytes = 1 << 20;  // Of a template's output, and so of any text in it.

// `absent` is what a missing key gives.
[[nodiscard]] Json make_map(Json entries, Json absent);
// The entries of a map, the items of a list, or null.
[[nodiscard]] const Json* collection(const Json& value);
[[nodiscard]] Result<Json> field_of(const Json& value, const std::string& name);
[[nodiscard]] bool is_true(const Json& value);
[[nodiscard]] Result<std::string> printed(const Json& value);

[[nodiscard]] Strings function_names();
// Not for `and` and `or`, which do not evaluate all their arguments. No error quotes a value: it may be a password.
[[nodiscard]] Result<Json> call(const std::string& name, const std::vector<Json>& arguments);

}  // namespace podstage::go
