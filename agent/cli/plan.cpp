#include "cli/command.h"

namespace podstage {

Commands plan_commands() { return {}; }

}  // namespace podstage
