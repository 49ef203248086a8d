#include "cli/command.h"

namespace podstage {

Commands images_commands() { return {}; }

}  // namespace podstage
