#include "cli/command.h"

namespace podstage {

Commands serve_commands() { return {}; }

}  // namespace podstage
