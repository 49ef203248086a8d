#include "cli/command.h"

namespace podstage {

Commands status_commands() { return {}; }

}  // namespace podstage
