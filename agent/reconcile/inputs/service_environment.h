#pragma once

#include "base/environment.h"
#include "base/root.h"
#include "config/settings/component.h"

// The variables that the role's unit would have if it were started now.
namespace podstage {

// The syntax of systemd's EnvironmentFile=.
[[nodiscard]] Environment parse_environment_file(std::string_view text);

// From RKE2's unit and then podstage's, with their drop-ins. Skips a file that cannot be read, as a unit does.
[[nodiscard]] Environment read_environment_files(const Root& root, Role role);
// Where a change can change those variables. The paths need not exist.
[[nodiscard]] std::vector<fs::path> environment_paths(const Root& root, Role role);

// The variables of a service's process that matter to podstage and that `from_files` does not account for.
[[nodiscard]] Environment own_variables(const Environment& process, const Environment& from_files);

}  // namespace podstage
