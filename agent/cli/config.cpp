#include "base/text.h"
#include "base/yaml/yaml.h"
#include "cli/load.h"
#include "cli/settings_report.h"
#include "reconcile/preview/findings.h"

namespace podstage {
namespace {

constexpr Option strict_option{.name = "--strict", .help = "Fail on warnings too"};

Json check_json(const Inputs& inputs, const Diagnostics& found) {
  return {{"role", name_of(inputs.config.role)},
          {"release", inputs.config.release.version.text()},
          {"files", inputs.merged.files},
          {"errors", count_of(found, Severity::error)},
          {"warnings", count_of(found, Severity::warning)},
          {"problems", findings_json(found)}};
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
  const Diagnostics found = all_findings(inputs).diagnostics;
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
  const Inputs inputs = TRY(load_inputs_unchecked(invocation));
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
  for (const auto& [severity, error] : inputs.diagnostics) {
    if (severity == Severity::error) logger().error(event::config_invalid, error);
  }
  return count_of(inputs.diagnostics, Severity::error) > 0 ? ExitStatus::failed : ExitStatus::fine;
}

}  // namespace

Commands config_commands() {
  return {{.name = "config check",
           .summary = "Report every problem of the configuration, with its file, line and remedy",
           .example = "--config ./config.yaml --strict",
           .options = {strict_option, json_option},
           .run = check_config},
          {.name = "config show",
           .summary = "Print the merged settings",
           .example = "--json",
           .options = {secrets_option, json_option},
           .run = show_config}};
}

}  // namespace podstage
