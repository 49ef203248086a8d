#include "base/secrets.h"
#include "doctor/checks.h"
#include "peers/systemd/units.h"

namespace podstage {

Result<CheckResult> examine_services(const DoctorContext& context) {
  if (!context.root().is_host()) return skipped("systemd is not asked under --root");
  const std::string unit = context.unit();
  const UnitState state = TRY(unit_state(unit));
  CheckResult result{.summary = "running: " + unit};
  const Error complaint{.problem = fmt::format("{} is {}", unit, state.text()),
                        .remedy = fmt::format("see `journalctl -xeu {}` for the details", unit)};
  const auto last_words = [&] { return mask_secrets(last_journal_lines(unit, 5)); };
  if (state.phase == UnitState::Phase::exited) result.fault(complaint, last_words());
  if (state.phase == UnitState::Phase::starting) result.warn(complaint, last_words());
  if (state.phase == UnitState::Phase::stopped) {
    result.warn({.problem = fmt::format("{} is not running, so nothing applies changes or renews certificates", unit),
                 .remedy = fmt::format("systemctl enable --now --no-block {}", unit)});
  }
  if (!context.has_started) return result;
  result.summary += ", containerd and the kubelet";
  for (const char* daemon : {"containerd", "kubelet"}) add_condition(context, daemon, result);
  return result;
}

}  // namespace podstage
