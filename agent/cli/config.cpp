#include "base/text.h"
#include "base/yaml/yaml.h"
#include "cli/load.h"
#include "cli/settings_report.h"
#include "images/registry/registries.h"

namespace podstage {
namespace {

constexpr Option strict_option{.name = "--strict", .help = "Fail on warnings too"};

// File by file in reading order, and line by line.
Diagnostics all_diagnostics(const Inputs& inputs) {
  Diagnostics found = inputs.diagnostics;
  if (!path_exists(inputs.root.directory())) {
    found.push_back({Severity::warning, {Origin{inputs.root.directory()}, "there is no such folder", "check --root"}});
  }
  const CheckedRegistries registries = check_registries(inputs.root, inputs.config.settings.private_registry);
  for (const Error& error : registries.errors) found.push_back({Severity::error, error});
  for (const Error& warning : registries.warnings) found.push_back({Severity::warning, warning});
  std::ranges::stable_sort(found, {}, [](const Diagnostic& each) {
    const auto& origin = each.error.origin;
    return std::tuple{!origin, origin ? std::string_view(origin->file) : "", origin ? origin->line : 0};
  });
  return found;
}

Json check_json(const Inputs& inputs, const Diagnostics& found) {
  Json problems = Json::array();
  for (const auto& [severity, error] : found) problems.emplace_back(error)["severity"] = name_of(severity);
  return {{"role", name_of(inputs.config.role)},
          {"release", inputs.config.release.version.text()},
          {"files", inputs.merged.files},
          {"errors", count_of(found, Severity::error)},
          {"warnings", count_of(found, Severity::warning)},
          {"problems", problems}};
}

std::string check_text(const Inputs& inputs, const Diagnostics& found) {
  std::string text;
  for (auto [severity, error] : found) {
    error.problem = fmt::format("{}: {}", name_of(severity), error.problem);
    text += describe(error) + '\n';
  }
  return text + fmt::format("{}, {} in {} ({}, {})\n", counted(count_of(found, Severity::error), "error"),
                            counted(count_of(found, Severity::warning), "warning"),
                            counted(inputs.merged.files.size(), "file"), name_of(inputs.config.role),
                            inputs.config.release.version.text());
}

Result<ExitStatus> check_config(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs_unchecked(invocation));
  const Diagnostics found = all_diagnostics(inputs);
  fmt::print("{}", invocation.has(json_option) ? pretty_json(check_json(inputs, found)) : check_text(inputs, found));
  const bool fails =
      count_of(found, Severity::error) > 0 || (invocation.has(strict_option) && count_of(found, Severity::warning) > 0);
  return fails ? ExitStatus::failed : ExitStatus::fine;
}

// A config.yaml with the same meaning, each value's origin in a comment.
std::string setting_as_yaml(const Invocation& invocation, const Key& key, const Values& values) {
  const bool is_list = key.type == KeyType::list;
  std::string text = is_list ? fmt::format("{}:\n", key.name) : "";
  for (const Value& value : values) {
    const bool is_typed = key.type == KeyType::boolean || key.type == KeyType::integer;
    const std::string scalar = is_typed ? value.text : to_yaml(shown_text(invocation, key.name, value.text));
    text += fmt::format("{} {}  # {}\n", is_list ? "  -" : fmt::format("{}:", key.name), trim(scalar),
                        describe(value.origin));
  }
  return text;
}

Result<ExitStatus> show_config(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs(invocation));
  log_config_warnings(inputs.diagnostics);
  Json object = Json::object();
  std::string text;
  for (const Key& key : all_keys()) {
    const Values& values = inputs.merged.values(key.name);
    if (values.empty()) continue;
    if (invocation.has(json_option)) {
      object[std::string(key.name)] = shown_values(invocation, key, values);
    } else {
      text += setting_as_yaml(invocation, key, values);
    }
  }
  fmt::print("{}", invocation.has(json_option) ? pretty_json(object) : text.empty() ? "# No key is set.\n" : text);
  return ExitStatus::fine;
}

}  // namespace

Commands config_commands() {
  return {{.name = "config check",
           .summary = "Report every problem of the configuration, with its file, line and remedy",
           .options = {strict_option, json_option},
           .run = check_config},
          {.name = "config show",
           .summary = "Print the merged settings",
           .options = {secrets_option, json_option},
           .run = show_config}};
}

}  // namespace podstage
