#pragma once

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <stop_token>

#include "base/environment.h"
#include "base/root.h"

namespace podstage {

enum class ExitStatus { fine = 0, failed = 1, bad_usage = 2, changes = 3 };

// An option of one command. A name without dashes is a positional argument. If that ends in "...", it takes all the
// rest, and its value has a zero byte between them.
struct Option {
  std::string_view name;
  std::string_view value_name;  // Empty for a switch.
  std::string_view help;
  bool required = false;
  bool repeats = false;  // Its values are then joined with commas.
};

inline constexpr Option json_option{.name = "--json", .help = "Print JSON"};

inline constexpr Option output_option{.name = "--output", .value_name = "FORMAT", .help = "text or json"};
inline constexpr Option quorum_option{.name = "--ignore-quorum",
                                      .help = "Do not wait for the other servers; the cluster's API may go down"};

[[nodiscard]] inline bool wants_colour() { return ::isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr; }

// A parsed command line.
struct Invocation {
  Root root;
  std::optional<std::string> role;    // "server" or "agent": --role, or the command's own name.
  std::optional<std::string> config;  // --config
  // Keys given as flags, in order and by their long names; --release is podstage-release.
  std::vector<std::pair<std::string, std::string>> keys;
  Environment environment;
  std::map<std::string, std::string, std::less<>> options;  // The command's own, by Option::name.
  std::stop_token stop;                                     // Fires on SIGINT and SIGTERM.

  [[nodiscard]] bool has(const Option& option) const { return options.contains(option.name); }
  [[nodiscard]] const std::string& value(const Option& option) const { return options.find(option.name)->second; }
};

// Commands are data, so the parser, --help, the man page and the completions agree.
struct Command {
  std::string_view name;  // "apply", "config show"
  std::string_view summary;
  std::string_view example;  // What follows the name.
  std::vector<Option> options;
  // Prints results to stdout. A returned error is logged, and the exit status is 1.
  Result<ExitStatus> (*run)(const Invocation&) = nullptr;
};
using Commands = std::vector<Command>;

// One file each.
[[nodiscard]] Commands serve_commands();
[[nodiscard]] Commands preload_commands();
[[nodiscard]] Commands apply_commands();
[[nodiscard]] Commands reload_commands();
[[nodiscard]] Commands render_commands();
[[nodiscard]] Commands plan_commands();
[[nodiscard]] Commands config_commands();
[[nodiscard]] Commands explain_commands();
[[nodiscard]] Commands images_commands();
[[nodiscard]] Commands chart_commands();
[[nodiscard]] Commands status_commands();
[[nodiscard]] Commands doctor_commands();
[[nodiscard]] Commands history_commands();
[[nodiscard]] Commands credentials_commands();
[[nodiscard]] Commands certificate_commands();
[[nodiscard]] Commands token_commands();
[[nodiscard]] Commands etcd_commands();
[[nodiscard]] Commands snapshot_commands();
[[nodiscard]] Commands restore_commands();
[[nodiscard]] Commands helper_commands();

}  // namespace podstage
