#include "base/json.h"

#include <algorithm>

namespace podstage {

Result<Json> parse_json(std::string_view text, const std::string& name) {
  constexpr int deepest = 100;
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > deepest) throw std::length_error("nesting");
    return true;
  };
  try {
    return Json::parse(text, limit_depth);
  } catch (const Json::parse_error& error) {
    // The library's message quotes the input, which may be a secret.
    const std::string_view before = text.substr(0, error.byte);
    return fail_at({name, 1 + static_cast<int>(std::count(before.begin(), before.end(), '\n'))}, "not valid JSON");
  } catch (const Json::out_of_range&) {
    return fail_at({name}, "a number in this JSON is too large");
  } catch (const std::length_error&) {
    return fail_at({name}, fmt::format("JSON nested deeper than the limit of {} levels", deepest));
  }
}

std::string pretty_json(const Json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

void to_json(Json& json, const Origin& origin) {
  json["file"] = origin.file;
  if (origin.line > 0) json["line"] = origin.line;
}

void from_json(const Json& json, Origin& origin) { origin = {json.at("file"), json.value("line", 0)}; }

void to_json(Json& json, const Error& error) {
  if (error.origin) to_json(json, *error.origin);
  json["problem"] = error.problem;
  json["remedy"] = error.remedy;
}

void from_json(const Json& json, Error& error) {
  error = {.problem = json.at("problem"), .remedy = json.at("remedy")};
  if (json.contains("file")) error.origin = json.get<Origin>();
}

}  // namespace podstage
