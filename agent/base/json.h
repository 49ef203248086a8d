#pragma once

#include <concepts>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/result.h"

// Left to itself, the library makes an integer of any number: it cuts 1.5, wraps -1, and is undefined for 1e99.
template <std::integral Integer>
requires(!std::same_as<Integer, bool> && !std::same_as<Integer, char>) struct nlohmann::adl_serializer<Integer> {
  static void to_json(auto& json, Integer value) { nlohmann::to_json(json, value); }

  template <class Json>
  static void from_json(const Json& json, Integer& value) {
    const auto* const natural = json.template get_ptr<const std::uint64_t*>();
    const auto* const whole = json.template get_ptr<const std::int64_t*>();
    if (natural != nullptr ? !std::in_range<Integer>(*natural) : whole == nullptr || !std::in_range<Integer>(*whole)) {
      throw Json::out_of_range::create(406, "a whole number is missing or out of range", &json);
    }
    nlohmann::from_json(json, value);
  }
};

// Costly to compile: headers include <nlohmann/json_fwd.hpp> and say nlohmann::json.
namespace podstage {

using Json = nlohmann::json;  // Keys are sorted, as in RKE2's files.

// `name` is for the error message. The limits are 100 levels and two million values.
[[nodiscard]] Result<Json> parse_json(std::string_view text, const std::string& name);
// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string pretty_json(const Json& value);

// Parses `text` and converts it with `read`, which may use at() and get() freely: a wrong shape becomes an error.
template <class Read>
[[nodiscard]] auto decode_json(std::string_view text, const std::string& name, const Read& read)
    -> decltype(read(std::declval<const Json&>())) {
  const Json value = TRY(parse_json(text, name));
  try {
    return read(value);
  } catch (const Json::exception& error) {
    return fail_at({name}, fmt::format("unexpected content: {}", error.what()));
  }
}

void to_json(Json& json, const Origin& origin);
void from_json(const Json& json, Origin& origin);
// {"file", "line", "problem", "remedy"}; the first two only where known.
void to_json(Json& json, const Error& error);
void from_json(const Json& json, Error& error);

}  // namespace podstage
