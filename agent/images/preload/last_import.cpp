#include "images/preload/last_import.h"

#include "base/json.h"

namespace podstage {
namespace {

fs::path last_import_path(const Layout& layout) { return layout.state() / "last-import.json"; }

}  // namespace

Result<> record_import(const Root& root, const Layout& layout, const PreloadReport& report) {
  if (report.imported.empty()) return remove_unfinished(root / last_import_path(layout));
  const Json json{{"ended", WallClock::to_time_t(WallClock::now())},
                  {"seconds", std::chrono::duration<double>(report.duration).count()},
                  {"images", report.imported.size()},
                  {"bytes", report.bytes_written}};
  TRY(ensure_file(root, {last_import_path(layout), pretty_json(json)}));
  return {};
}

Result<LastImport> read_last_import(const Root& root, const Layout& layout) {
  const fs::path path = last_import_path(layout);
  return decode_json(TRY(read_file(root / path)), path, [](const Json& json) -> Result<LastImport> {
    return LastImport{json.at("ended"), json.at("seconds"), json.at("images"), json.at("bytes")};
  });
}

}  // namespace podstage
