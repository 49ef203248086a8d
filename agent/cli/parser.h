#pragma once

#include "cli/command.h"

// From the words of a command line to a Command and its Invocation. The syntax is that of RKE2's flags: one dash or
// two, and a value after `=` or in the next word. Options may stand anywhere. Every failure is bad usage.
namespace podstage {

struct CommandLine {
  Strings plain;                                             // The command's name and its arguments.
  std::vector<std::pair<std::string, std::string>> options;  // By long name, without dashes. A bare switch is "true".
  bool help = false;
  bool version = false;
};

[[nodiscard]] Result<CommandLine> read_command_line(const Strings& words, const Commands& commands);
// `line.plain` is not empty.
[[nodiscard]] Result<const Command*> find_command(const CommandLine& line, const Commands& commands);
// Without the environment and the stop token.
[[nodiscard]] Result<Invocation> parse_invocation(const CommandLine& line, const Command& command);

}  // namespace podstage
