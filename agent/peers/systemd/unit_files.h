#pragma once

#include "base/environment.h"
#include "base/root.h"

namespace podstage {

// What a service's file and its drop-ins say of its environment. The files' variables beat the others.
struct UnitEnvironment {
  Environment variables;        // Environment=
  std::vector<fs::path> files;  // EnvironmentFile=
};

// From the disk, so it works under --root, and for drop-ins whose unit is masked or removed.
[[nodiscard]] UnitEnvironment read_unit_environment(const Root& root, const std::string& unit);

}  // namespace podstage
