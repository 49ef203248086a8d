#pragma once

#include "images/preload/preload.h"

namespace podstage {

// The last pass that imported an archive, for the metrics.
struct LastImport {
  std::int64_t ended = 0;  // In Unix time.
  double seconds = 0;
  std::size_t images = 0;
  std::uint64_t bytes = 0;
};

// Does nothing for a pass that imported nothing.
[[nodiscard]] Result<> record_import(const Root& root, const Layout& layout, const PreloadReport& report);
[[nodiscard]] Result<LastImport> read_last_import(const Root& root, const Layout& layout);

}  // namespace podstage
