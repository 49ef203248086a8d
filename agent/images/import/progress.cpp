#include "images/import/progress.h"

namespace podstage {

ProgressMeter::~ProgressMeter() { reporter_.progress({}); }

void ProgressMeter::show(std::uint64_t done, std::uint64_t total) {
  const std::scoped_lock lock(mutex_);
  const Duration elapsed = watch_.elapsed();
  if (elapsed < next_ || total == 0) return;
  next_ = elapsed + std::chrono::milliseconds(250);
  const double rate = static_cast<double>(done) / std::max(std::chrono::duration<double>(elapsed).count(), 0.01);
  reporter_.progress({fmt::format("{} of {}, {}/s: {}", format_bytes(done), format_bytes(total),
                                  format_bytes(static_cast<std::uint64_t>(rate)), step_),
                      static_cast<double>(std::min(done, total)) / static_cast<double>(total)});
}

}  // namespace podstage
