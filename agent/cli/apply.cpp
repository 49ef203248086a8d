#include "cli/command.h"

namespace podstage {

Commands apply_commands() { return {}; }

}  // namespace podstage
