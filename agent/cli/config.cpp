#include "cli/command.h"

namespace podstage {

Commands config_commands() { return {}; }

}  // namespace podstage
