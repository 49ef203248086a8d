#include "cli/command.h"

namespace podstage {

Commands reload_commands() { return {}; }

}  // namespace podstage
