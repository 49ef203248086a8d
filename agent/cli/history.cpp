#include "cli/command.h"

namespace podstage {

Commands history_commands() { return {}; }

}  // namespace podstage
