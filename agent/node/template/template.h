#pragma once

#include <map>

#include "base/json.h"

namespace podstage::go {

struct Output {
  std::string text;
  std::vector<int> lines;  // For each line of the text, the template's line that began it.
};

// Runs a Go template on `data`, whose form functions.h gives. `parts` has the text of each template that it may call.
// The limits are 50 levels, 1 MiB of output and a fixed amount of work.
[[nodiscard]] Result<Output> run_template(std::string_view text, const std::string& file, const Json& data,
                                          const std::map<std::string, std::string>& parts);

}  // namespace podstage::go
