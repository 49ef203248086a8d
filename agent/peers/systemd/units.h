#pragma once

#include <stop_token>

#include "base/environment.h"
#include "base/root.h"

// The host's systemd, over sd-bus: never call these under --root. Safe on any thread.
namespace podstage {

inline constexpr std::string_view containerd_unit = "podstage-containerd.service";
inline constexpr std::string_view kubelet_unit = "podstage-kubelet.service";

inline constexpr std::string_view link_unit = "podstage-link.service";
inline constexpr std::string_view supervisor_unit = "podstage-supervisor.service";

struct UnitState {
  // `exited`: the process ended by itself, and the unit has failed or waits to be started again.
  enum class Phase { stopped, starting, running, stopping, exited };

  Phase phase = Phase::stopped;
  pid_t pid = 0;
  unsigned restarts = 0;  // By systemd, since Systemd::start() last started it.
  std::string last_exit;  // "exit status 1" or "signal 9", in phase `exited`.

  [[nodiscard]] bool has_exited() const { return phase == Phase::exited || restarts > 0; }
  // "running", "exited (exit status 1)".
  [[nodiscard]] std::string text() const;
};

// A unit that does not exist is stopped, as is every unit on a host that systemd did not boot.
[[nodiscard]] Result<UnitState> unit_state(std::string_view unit);
// Running, or on its way up, down or round again: all but stopped and failed for good.
[[nodiscard]] Result<bool> is_active(std::string_view unit);
// By the links that `systemctl enable` makes, so this one works under --root too.
[[nodiscard]] Result<bool> is_enabled(const Root& root, const std::string& unit);
// The machine is shutting down, and the unit is enabled, so it will run again.
[[nodiscard]] Result<bool> resumes_after_boot(std::string_view unit);
// What that process of the unit, or by default its newest, wrote last in this boot. Oldest first; empty if the journal
// cannot be read.
[[nodiscard]] Strings last_journal_lines(std::string_view unit, std::size_t count, pid_t process = 0);

// How one of podstage's own units is to run.
struct UnitLaunch {
  std::string name;  // "kubelet"
  std::string unit;
  Strings argv;
  Environment environment;
  std::string inputs;  // A digest of all that the process reads when it starts.
};

// The boundary to systemd, for the units that a pass looks after.
class Systemd {
 public:
  virtual ~Systemd() = default;
  [[nodiscard]] virtual Result<UnitState> state(std::string_view unit) = 0;
  // Whether the unit's process was started from exactly these inputs, and would be again after a crash.
  [[nodiscard]] virtual Result<bool> is_current(const UnitLaunch& launch) = 0;
  // Starts or restarts the unit, unless its process has these inputs; true if it did.
  // Waits until the new process exists or has exited, but not until it is ready.
  [[nodiscard]] virtual Result<bool> start(const UnitLaunch& launch, const std::stop_token& stop) = 0;
  // Does not wait, and stops no pod.
  [[nodiscard]] virtual Result<> restart(std::string_view unit) = 0;
  [[nodiscard]] virtual Strings last_lines(std::string_view unit, pid_t process, std::size_t count) = 0;
};

[[nodiscard]] Systemd& host_systemd();

}  // namespace podstage
