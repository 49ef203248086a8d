#include "images/import/progress.h"

#include <unistd.h>

#include "base/log.h"

namespace podstage {

Progress::~Progress() { log::status(""); }

void Progress::show(std::uint64_t done, std::uint64_t total) {
  constexpr std::uint64_t width = 20;
  const std::scoped_lock lock(mutex_);
  const Duration elapsed = watch_.elapsed();
  if (elapsed < next_ || total == 0) return;
  next_ = elapsed + std::chrono::milliseconds(250);
  const std::string bar = fmt::format("[{:<{}}] ", std::string(std::min(done, total) * width / total, '#'), width);
  const double rate = static_cast<double>(done) / std::max(std::chrono::duration<double>(elapsed).count(), 0.01);
  log::status(fmt::format("{}{} of {}, {}/s: {}", ::isatty(STDERR_FILENO) != 0 ? bar : "", format_bytes(done),
                          format_bytes(total), format_bytes(static_cast<std::uint64_t>(rate)), step_));
}

}  // namespace podstage
