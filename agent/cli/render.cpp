#include "cli/command.h"

namespace podstage {

Commands render_commands() { return {}; }

}  // namespace podstage
