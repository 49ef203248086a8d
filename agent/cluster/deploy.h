#pragma once

#include "base/root.h"

namespace podstage {

// What the service could not apply of server/manifests at its last attempt, and what it holds back.
[[nodiscard]] std::vector<Error> deploy_problems(const Root& root);

}  // namespace podstage
