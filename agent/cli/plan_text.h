#pragma once

#include "helm/changes.h"
#include "reconcile/preview/preview.h"

namespace podstage {

struct PlanReport {
  Preview preview;
  Strings missing_images;  // Neither in containerd nor in an archive.
  std::vector<Error> drift;
  Diagnostics findings;
  bool takes_over = false;
  Strings lost_by_takeover;
  ChartPlan charts;
};

[[nodiscard]] std::string_view verb_for(const FileChange& file);
[[nodiscard]] Strings diff_of(const FileChange& file);

// The summary comes first.
void print_plan(const PlanReport& report, bool with_diff);

}  // namespace podstage
