#include "cli/manual.h"

#include <algorithm>

#include "base/text.h"
#include "cli/version.h"
#include "config/release/release.h"

namespace podstage {
namespace {

std::string help_section(std::string_view title, std::vector<Strings> rows) {
  for (Strings& row : rows) row.insert(row.begin(), "");
  return rows.empty() ? "" : fmt::format("\n{}:\n{}", title, format_table(rows));
}

std::vector<Strings> option_rows(std::span<const Option> options) {
  std::vector<Strings> rows;
  for (const Option& option : options) rows.push_back({spelling_of(option), std::string(option.help)});
  return rows;
}

}  // namespace

Commands public_commands() {
  Commands commands;
  for (const auto group :
       {serve_commands,       preload_commands, apply_commands,    reload_commands,  render_commands,
        plan_commands,        config_commands,  explain_commands,  images_commands,  chart_commands,
        status_commands,      doctor_commands,  history_commands,  token_commands,   certificate_commands,
        credentials_commands, etcd_commands,    snapshot_commands, restore_commands, helper_commands}) {
    std::ranges::move(group(), std::back_inserter(commands));
  }
  return commands;
}

bool names_role(const Command& command) { return command.name == "server" || command.name == "agent"; }

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options = command.options;
  options.push_back(common_options.front());
  if (!names_role(command)) options.push_back(common_options.back());
  return options;
}

std::vector<const Key*> keys_of(const Command& command) {
  std::vector<const Key*> keys;
  for (const Key& key : all_keys()) {
    const bool is_own_option = std::ranges::count(command.options, fmt::format("--{}", key.name), &Option::name) > 0;
    if (!is_own_option && (key.agent || command.name != "agent")) keys.push_back(&key);
  }
  return keys;
}

std::string usage_of(const Command& command) {
  std::string usage(command.name);
  for (const Option& option : command.options) {
    usage += option.required ? ' ' + spelling_of(option) : fmt::format(" [{}]", spelling_of(option));
  }
  return usage;
}

std::string spelling_of(const Option& option) {
  if (option.value_name.empty()) return std::string(option.name);
  return option.name.starts_with('-') ? fmt::format("{} {}", option.name, option.value_name)
                                      : std::string(option.value_name);
}

std::string spelling_of(const Key& key) {
  constexpr std::array values{" TEXT", "", " N", " DURATION", " ITEM"};
  return fmt::format("{}--{}{}", key.alias.empty() ? "" : fmt::format("-{}, ", key.alias), key.name,
                     values[static_cast<std::size_t>(key.type)]);
}

std::string description_of(const Key& key) {
  std::string text(key.help);
  if (!key.choices.empty()) text += ": " + join(split(key.choices, ','), ", ");
  if (key.fallback.starts_with('(')) {
    text += fmt::format(" (default: {}", key.fallback.substr(1));
  } else if (!key.fallback.empty()) {
    text += fmt::format(" (default: {})", key.fallback);
  }
  if (!key.variables.empty()) text += fmt::format(" [${}]", join(split(key.variables, ','), ", $"));
  return text;
}

std::string version_text() {
  return fmt::format("podstage {} (default release {})\n", podstage_version, default_release().version.text());
}

std::string general_help() {
  std::vector<Strings> commands;
  for (const Command& command : public_commands()) {
    commands.push_back({std::string(command.name), std::string(command.summary)});
  }
  std::vector<Strings> options = option_rows(common_options);
  options.push_back({"--KEY VALUE", "Any key of config.yaml; `podstage server --help` lists them"});
  options.push_back({"-h, --help", "Show this text, or a command's"});
  options.push_back({"--version", "Show the version"});
  return "podstage stages an RKE2 node's runtime, images and static pods.\n\nUsage: podstage COMMAND [OPTION...]\n" +
         help_section("Commands", commands) + help_section("Options of every command", options) +
         "\nExit status: 0 fine, 1 failed or problems found, 2 bad usage, 3 changes found by `plan --exit-code`.\n"
         "The manual is in share/doc/podstage/manual, below /usr or /usr/local.\n";
}

std::string command_help(const Command& command) {
  std::string text = fmt::format("{}\n\nUsage: podstage {} [OPTION...]\nExample: podstage {} {}\n", command.summary,
                                 usage_of(command), command.name, command.example);
  text += help_section("Options", option_rows(command.options));
  text +=
      help_section("Options of every command",
                   option_rows(std::span(common_options).first(common_options.size() - (names_role(command) ? 1 : 0))));
  if (!names_role(command)) {
    return text + "\nAny key of config.yaml is a flag too; `podstage server --help` lists them.\n";
  }
  for (const bool has_effect : {true, false}) {
    text += has_effect ? "\nKeys of config.yaml (repeat the flag for each ITEM):\n"
                       : "\nKeys that are accepted and have no effect:\n";
    for (const Key* key : keys_of(command)) {
      if ((key->feeds != feeds::nothing) != has_effect) continue;
      text += fmt::format("  {}\n      {}\n", spelling_of(*key), description_of(*key));
    }
  }
  return text;
}

}  // namespace podstage
