#include "base/secrets.h"
#include "doctor/checks.h"
#include "peers/systemd/units.h"

namespace podstage {

Result<CheckResult> examine_services(const DoctorContext& context) {
  if (!context.root().is_host()) return skipped("systemd is not asked under --root");
  const std::string own = context.unit();
  CheckResult result;
  Strings running;
  for (const std::string& unit : {own, std::string(containerd_unit), std::string(kubelet_unit)}) {
    const UnitState state = TRY(unit_state(unit));
    const Error complaint{.problem = fmt::format("{} is {}", unit, state.text()),
                          .remedy = fmt::format("see `journalctl -xeu {}` for the details", unit)};
    const auto last_words = [&] { return mask_secrets(last_journal_lines(unit, 5)); };
    if (state.phase == UnitState::Phase::running) running.push_back(unit);
    if (state.phase == UnitState::Phase::exited) result.fault(complaint, last_words());
    if (state.phase == UnitState::Phase::starting) result.warn(complaint, last_words());
    if (state.phase == UnitState::Phase::stopped && unit == own) {
      result.warn({.problem = fmt::format("{} is not running, so nothing looks after this node", unit),
                   .remedy = fmt::format("systemctl enable --now --no-block {}", unit)});
    }
  }
  result.summary = "running: " + join(running, ", ");
  return result;
}

}  // namespace podstage
