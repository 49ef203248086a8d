#pragma once

#include <stop_token>

#include "base/root.h"
#include "node/daemons/daemon.h"

// The host's systemd, over sd-bus: never call these under --root. Safe on any thread.
namespace podstage {

inline constexpr std::string_view containerd_unit = "podstage-containerd.service";
inline constexpr std::string_view kubelet_unit = "podstage-kubelet.service";

struct UnitState {
  // `exited`: the process ended by itself, and the unit has failed or waits to be started again.
  enum class Phase { stopped, starting, running, stopping, exited };

  Phase phase = Phase::stopped;
  pid_t pid = 0;
  unsigned restarts = 0;  // By systemd, since ensure_running() last started it.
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
// Whether the unit's process was started from exactly these inputs.
[[nodiscard]] Result<bool> is_current(const Daemon& daemon);
// After write_daemon_files(): starts or restarts the unit unless it is current, and then returns true.
// Waits until the new process exists or has exited, but not until it is ready.
[[nodiscard]] Result<bool> ensure_running(const Daemon& daemon, const std::stop_token& stop);
// Does not wait, and stops no pod.
[[nodiscard]] Result<> restart_unit(std::string_view unit);
// What the unit's processes wrote last, oldest first. Empty if the journal cannot be read.
[[nodiscard]] Strings last_journal_lines(std::string_view unit, std::size_t count);

}  // namespace podstage
