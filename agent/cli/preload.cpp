#include "cli/command.h"

namespace podstage {

Commands preload_commands() { return {}; }

}  // namespace podstage
