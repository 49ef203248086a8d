#include "base/secrets.h"

#include <re2/re2.h>

namespace podstage {
namespace {

// A name that ends so holds the secret itself; "-file" and "-path" names only say where one is.
constexpr std::string_view secret_name =
    "(?:token|password|passwd|secret|credentials?|authorization|(?:access|api|secret|private)[-_]?key)";

// Keeps what the pattern's first group matched.
void hide_rest(std::string& text, const RE2& pattern) {
  RE2::Replace(&text, pattern, fmt::format("\\1{}", hidden_secret));
}

}  // namespace

std::string mask_assignment(std::string text) {
  static const RE2 url(R"((://[^/\s:@]*:)\S*@)");
  static const RE2 assignment(fmt::format("(?is)({}[+-]?=)(.+)", secret_name));
  RE2::GlobalReplace(&text, url, fmt::format("\\1{}@", hidden_secret));
  std::string value;
  if (RE2::PartialMatch(text, assignment, nullptr, &value) && value != "true" && value != "false") {
    hide_rest(text, assignment);
  }
  return text;
}

Strings mask_secrets(Strings lines) {
  static const RE2 field(fmt::format(R"((?i)^(\s*(?:- )?["']?(?:[\w.-]*{}|auth)["']?\s*[:=] +).+)", secret_name));
  // A container's variable has its name on one line and its value on the next.
  static const RE2 variable(R"((?i)^\s*- name: .*(token|pass|secret|credential|key))");
  static const RE2 value(R"(^(\s*value: ).+)");
  bool after_secret_name = false;
  for (std::string& line : lines) {
    if (after_secret_name) hide_rest(line, value);
    after_secret_name = RE2::PartialMatch(line, variable);
    hide_rest(line, field);
    line = mask_assignment(std::move(line));
  }
  return lines;
}

}  // namespace podstage
