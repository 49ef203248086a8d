#include "service/narrator.h"

namespace podstage {

void Narrator::tell(const Notice& notice) {
  if (once_.is_new(notice)) output_.notice(notice);
}

void Narrator::show(Part part, const Progress& progress) {
  parts_.at(static_cast<std::size_t>(part)) = progress.activity.substr(0, progress.activity.find('\n'));
  Strings parts(parts_.begin(), parts_.end());
  std::erase(parts, "");
  const std::string line = join(parts, "; ");
  if (std::exchange(shown_, line) != line) output_.progress({line, progress.done});
}

void Narrator::image_pass_ended(const Result<PreloadReport>& outcome) {
  show(Part::images, {});
  if (!outcome)
    return tell({Notice::Level::error, event::runtime_failed, outcome.error(), {}, Notice::Repeat::once_per_request});
  images_.tell(*outcome);
}

bool Narrator::files_checked(const FileCheck& check) {
  using enum ConfigStatus::Kind;
  const ConfigStatus& status = check.status;
  const std::optional<FileCheck> before = std::exchange(last_check_, check);
  for (const Error& drift : status.drift) {
    if (!before || !has_item(before->status.drift, drift)) output_.warning(event::drift, drift);
  }
  show(Part::node, {status.kind == applied ? check.headline : fmt::format("{}; {}", check.headline, describe(status))});
  // The values too, as the text may be the same for two edits of one key.
  if (before && describe(before->status) == describe(status) && changed_keys(before->merged, check.merged).empty())
    return false;
  if (status.kind == applied) once_.begin_request();
  if (status.kind == rejected)
    tell({Notice::Level::error, event::config_invalid, *status.error, {}, Notice::Repeat::once_per_request});
  return status.kind == pending;
}

}  // namespace podstage
