#include "cli/command.h"

namespace podstage {

Commands credentials_commands() { return {}; }

}  // namespace podstage
