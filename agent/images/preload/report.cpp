#include "images/preload/preload.h"

namespace podstage {

const Error* PreloadReport::damaged_archive() const {
  const auto found = std::ranges::find(failures, PreloadFailure::Source::archive, &PreloadFailure::source);
  return found == failures.end() ? nullptr : &found->error;
}

Error PreloadReport::why_missing(const Reference& image) const {
  // A damaged archive explains more than the pull that was tried in its place.
  if (const Error* damaged = damaged_archive()) {
    Error error = *damaged;
    error.problem += fmt::format("; and {} is missing", image.canonical());
    return error;
  }
  if (const auto pull = std::ranges::find(failures, image, &PreloadFailure::image); pull != failures.end()) {
    return pull->error;
  }
  return {.problem = fmt::format("{} is missing", image.canonical()), .remedy = "see `podstage images list`"};
}

void ReportTeller::tell(const PreloadReport& report) {
  if (!report.imported.empty()) {
    reporter_.info(event::images_imported,
                   fmt::format("imported {} in {}, writing {}", counted(report.imported.size(), "image"),
                               format_duration(report.duration), format_bytes(report.bytes_written)));
  }
  for (const std::string& name : report.imported) reporter_.debug("imported " + name);
  for (const std::string& name : report.pulled)
    reporter_.info(event::images_imported, "pulled " + name, {.image = name});
  for (const std::string& name : report.restored)
    reporter_.info(event::image_restored, "restored " + name, {.image = name});
  if (!report.released.empty()) {
    reporter_.info(event::none,
                   "unpinned these images, as no archive or list has them any more: " + abridged(report.released));
  }
  for (const PreloadWarning& warning : report.warnings) {
    if (has_item(previous_.warnings, warning)) continue;
    reporter_.warning(warning.id, warning.problem, {.image = warning.image});
  }
  for (const PreloadFailure& failure : report.failures) {
    if (!has_item(previous_.failures, failure)) reporter_.error(event::image_failed, failure.error);
  }
  previous_ = report;
}

}  // namespace podstage
