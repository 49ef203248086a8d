#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/result.h"

// Reading back files that anyone may have written, where any shape is possible.
namespace podstage {

// Null unless the text is exactly one YAML or JSON document.
[[nodiscard]] nlohmann::json read_document(std::string_view text);
// By JSON pointer. Null, or empty, if there is no such value.
[[nodiscard]] nlohmann::json value_at(const nlohmann::json& document, const std::string& pointer);
[[nodiscard]] std::string text_at(const nlohmann::json& document, const std::string& pointer);

// For an object of the API, which stays until its finalizers have gone.
[[nodiscard]] bool is_being_deleted(const nlohmann::json& object);

}  // namespace podstage
