#include "base/secrets.h"
#include "doctor/checks.h"
#include "node/units.h"

namespace podstage {

Result<Checkup> examine_services(const Patient& patient) {
  if (!patient.root().is_host()) return skipped("systemd is not asked under --root");
  const std::string own = patient.unit();
  Checkup checkup;
  Strings running;
  for (const std::string& unit : {own, std::string(containerd_unit), std::string(kubelet_unit)}) {
    const UnitState state = TRY(unit_state(unit));
    const Error complaint{.problem = fmt::format("{} is {}", unit, state.text()),
                          .remedy = fmt::format("`journalctl -xeu {}` has the whole story", unit)};
    const auto last_words = [&] { return mask_secrets(last_journal_lines(unit, 5)); };
    if (state.phase == UnitState::Phase::running) running.push_back(unit);
    if (state.phase == UnitState::Phase::exited) checkup.fault(complaint, last_words());
    if (state.phase == UnitState::Phase::starting) checkup.warn(complaint, last_words());
    if (state.phase == UnitState::Phase::stopped && unit == own) {
      checkup.warn({.problem = fmt::format("{} is not running, so nothing looks after this node", unit),
                    .remedy = fmt::format("systemctl enable --now --no-block {}", unit)});
    }
  }
  checkup.summary = "running: " + join(running, ", ");
  return checkup;
}

}  // namespace podstage
