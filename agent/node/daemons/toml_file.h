#pragma once

#include <toml++/toml.h>

#include "node/daemons/daemon_facts.h"

namespace podstage {

[[nodiscard]] Result<toml::table> parse_toml(const TextFile& file);

}  // namespace podstage
