#pragma once

#include "base/report.h"

// The one logger: native journal entries when stderr is the journal, else readable lines on stderr.
namespace podstage {

// Its progress is STATUS= under systemd, and on a terminal one line that is rewritten in place.
[[nodiscard]] const Reporter& logger();

void show_debug(bool shown);
// For `journalctl -t`. Before any thread logs.
void log_as(std::string identifier);

}  // namespace podstage
