#include "base/json.h"

#include <algorithm>

namespace podstage {

namespace {

// Before the parser sees it: with a callback to do this, it takes quadratic time.
Result<> check_size(std::string_view text, const std::string& name) {
  constexpr int deepest = 100;
  constexpr int most_values = 2'000'000;
  int depth = 0;
  int values = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') in_string = !in_string;
    if (letter == '\\') ++at;
    if (in_string) continue;
    const bool opens = letter == '[' || letter == '{';
    if (letter == ']' || letter == '}') --depth;
    if (opens && ++depth > deepest) {
      return fail_at({name}, fmt::format("JSON nested deeper than the limit of {} levels", deepest));
    }
    if ((opens || letter == ',') && ++values > most_values) {
      return fail_at({name}, fmt::format("this JSON has more than the limit of {} values", most_values));
    }
  }
  return {};
}

}  // namespace

Result<Json> parse_json(std::string_view text, const std::string& name) {
  TRY(check_size(text, name));
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    // The library's message quotes the input, which may be a secret.
    const std::string_view before = text.substr(0, error.byte);
    return fail_at({name, 1 + static_cast<int>(std::count(before.begin(), before.end(), '\n'))}, "not valid JSON");
  } catch (const Json::out_of_range&) {
    return fail_at({name}, "a number in this JSON is too large");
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
