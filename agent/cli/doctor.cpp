#include "cli/command.h"

namespace podstage {

Commands doctor_commands() { return {}; }

}  // namespace podstage
