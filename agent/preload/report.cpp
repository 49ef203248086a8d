#include "base/log.h"
#include "preload/preload.h"

namespace podstage {
namespace {

// "a, b, c and 4 more"
std::string some_of(const Strings& names) {
  constexpr std::ptrdiff_t shown = 3;
  if (std::ssize(names) <= shown) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + shown}, ", "), std::ssize(names) - shown);
}

}  // namespace

void log_report(const PreloadReport& report, const PreloadReport* previous) {
  if (!report.imported.empty()) {
    log::info(event::images_imported,
              fmt::format("imported {} in {}, writing {}", counted(report.imported.size(), "image"),
                          format_duration(report.duration), format_bytes(report.bytes_written)));
  }
  for (const std::string& name : report.imported) log::debug("imported " + name);
  for (const std::string& name : report.pulled) log::info(event::images_imported, "pulled " + name, {.image = name});
  for (const std::string& name : report.restored) log::info(event::image_restored, "restored " + name, {.image = name});
  if (!report.released.empty())
    log::info(event::none, "unpinned what no file names any more: " + some_of(report.released));
  for (const PreloadWarning& warning : report.warnings) {
    if (previous != nullptr && has_item(previous->warnings, warning)) continue;
    log::warning(warning.id, warning.problem, {.image = warning.image});
  }
  for (const Error& failure : report.failures) {
    if (previous == nullptr || !has_item(previous->failures, failure)) log::error(event::image_failed, failure);
  }
}

}  // namespace podstage
