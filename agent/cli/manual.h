#pragma once

#include "cli/command.h"
#include "config/settings/keys.h"

// The command line's description of itself. The parser, --help and all that `podstage generate` prints share it.
namespace podstage {

inline constexpr std::array common_options{
    Option{
        .name = "--root", .value_name = "DIR", .help = "Use DIR as the node's root folder, and do not touch this host"},
    Option{.name = "--config", .value_name = "FILE", .help = "Main configuration file; drop-ins are in FILE.d"},
    Option{.name = "--release", .value_name = "RELEASE", .help = "RKE2 release to run, such as v1.34.10+rke2r1"},
    Option{.name = "--role", .value_name = "ROLE", .help = "server or agent (default: the node's role, else server)"},
};

[[nodiscard]] Commands public_commands();
[[nodiscard]] Command generate_command();

// True of `server` and `agent`, which take no --role.
[[nodiscard]] bool names_role(const Command& command);
// Its own, and the common ones that are not keys.
[[nodiscard]] std::vector<Option> options_of(const Command& command);
// Those that it takes as flags.
[[nodiscard]] std::vector<const Key*> keys_of(const Command& command);

// "config explain KEY [--json]"
[[nodiscard]] std::string usage_of(const Command& command);
// "--out DIR", "-t, --token TEXT"
[[nodiscard]] std::string spelling_of(const Option& option);
[[nodiscard]] std::string spelling_of(const Key& key);
// Its help, with its choices, default and variables.
[[nodiscard]] std::string description_of(const Key& key);

[[nodiscard]] std::string version_text();
[[nodiscard]] std::string general_help();
[[nodiscard]] std::string command_help(const Command& command);

}  // namespace podstage
