#include "base/environment.h"

#include <unistd.h>

#include "base/text.h"

namespace podstage {

Environment process_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto parts = cut(*entry, '=');
    if (parts) environment.push_back({std::string(parts->first), std::string(parts->second)});
  }
  return environment;
}

std::string value_of(const Environment& environment, std::string_view name) {
  const auto found = std::ranges::find(environment, name, &Variable::name);
  return found != environment.end() ? found->value : "";
}

Environment overlay(Environment base, const Environment& overrides) {
  for (const Variable& variable : overrides) {
    const auto found = std::ranges::find(base, variable.name, &Variable::name);
    (found == base.end() ? base.emplace_back() : *found) = variable;
  }
  return base;
}

}  // namespace podstage
