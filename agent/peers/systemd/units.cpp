#include "peers/systemd/units.h"

#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>

#include <algorithm>
#include <csignal>

#include "base/clock.h"
#include "base/managed_file.h"
#include "base/text.h"

namespace podstage {
namespace {

constexpr const char* systemd_name = "org.freedesktop.systemd1";
constexpr const char* service_interface = "org.freedesktop.systemd1.Service";
constexpr const char* unit_interface = "org.freedesktop.systemd1.Unit";

using BusText = Handle<char, std::free>;

// One connection, for the thread that made it.
class Bus {
 public:
  static Result<Bus> connect() {
    sd_bus* bus = nullptr;
    if (const int code = sd_bus_open_system(&bus); code < 0) {
      return fail(ErrorKind::unreachable, os_failure(-code, "reach systemd").value().problem,
                  "start dbus.service, which podstage needs");
    }
    return Bus(bus);
  }

  // For the methods that take a unit, and perhaps a job mode.
  Result<> call(const char* method, std::string_view unit, const char* mode = nullptr) const {
    sd_bus_error error = SD_BUS_ERROR_NULL;
    const ScopeGuard free_error([&] { sd_bus_error_free(&error); });
    if (sd_bus_call_method(bus_.get(), systemd_name, "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
                           method, &error, nullptr, mode != nullptr ? "ss" : "s", std::string(unit).c_str(),
                           mode) >= 0) {
      return {};
    }
    return fail(fmt::format("systemd refuses {} for {}: {}", method, unit, error.message),
                "check that podstage's units are installed and not masked, then run `systemctl daemon-reload`");
  }

  Result<std::string> text(std::string_view unit, const char* interface, const char* property) const {
    char* value = nullptr;
    const int code =
        sd_bus_get_property_string(bus_.get(), systemd_name, object(unit).get(), interface, property, nullptr, &value);
    if (code < 0) return os_failure(-code, fmt::format("ask systemd about {}", unit));
    return std::string(BusText(value).get());
  }

  // `type` is 'u' or 'i'.
  Result<int> number(std::string_view unit, const char* property, char type) const {
    std::int32_t value = 0;
    const int code = sd_bus_get_property_trivial(bus_.get(), systemd_name, object(unit).get(), service_interface,
                                                 property, nullptr, type, &value);
    if (code < 0) return os_failure(-code, fmt::format("ask systemd about {}", unit));
    return value;
  }

  Result<bool> has_job(std::string_view unit) const {
    sd_bus_message* reply = nullptr;
    std::uint32_t id = 0;
    int code = sd_bus_get_property(bus_.get(), systemd_name, object(unit).get(), unit_interface, "Job", nullptr, &reply,
                                   "(uo)");
    const Handle<sd_bus_message, sd_bus_message_unref> owned{reply};
    if (code >= 0) code = sd_bus_message_read(reply, "(uo)", &id, nullptr);
    if (code < 0) return os_failure(-code, fmt::format("ask systemd about {}", unit));
    return id != 0;
  }

 private:
  explicit Bus(sd_bus* bus) : bus_(bus) {}

  static BusText object(std::string_view unit) {
    char* path = nullptr;
    sd_bus_path_encode("/org/freedesktop/systemd1/unit", std::string(unit).c_str(), &path);
    return BusText(path);
  }

  Handle<sd_bus, sd_bus_flush_close_unref> bus_;
};

Result<UnitState> state_of(const Bus& bus, std::string_view unit) {
  using enum UnitState::Phase;
  UnitState state;
  const std::string step = TRY(bus.text(unit, unit_interface, "SubState"));
  if (step == "dead") return state;
  state.pid = TRY(bus.number(unit, "MainPID", 'u'));
  state.restarts = static_cast<unsigned>(TRY(bus.number(unit, "NRestarts", 'u')));
  if (contains(step, "failed") || contains(step, "auto-restart")) {
    state.phase = exited;
    const bool by_itself = TRY(bus.number(unit, "ExecMainCode", 'i')) == CLD_EXITED;
    const int status = TRY(bus.number(unit, "ExecMainStatus", 'i'));
    state.last_exit = fmt::format("{} {}", by_itself ? "exit status" : "signal", status);
  } else if (step.starts_with("start") || step == "condition") {
    state.phase = starting;
  } else {
    state.phase = step.starts_with("stop") || step.starts_with("final") ? stopping : running;
  }
  return state;
}

// The process itself says what it was started from, so no crash of podstage can leave a false record.
std::string inputs_mark(const UnitLaunch& launch) { return "PODSTAGE_INPUTS=" + launch.inputs; }

fs::path environment_path(const UnitLaunch& launch) { return fmt::format("/run/podstage-daemons/{}.env", launch.name); }

bool bears_mark(const UnitState& state, const std::string& mark) {
  if (state.pid == 0 || state.phase == UnitState::Phase::stopping) return false;
  const auto environment = read_file(fmt::format("/proc/{}/environ", state.pid));
  return environment && has_item(split(*environment, '\0'), mark);
}

std::string double_quoted(std::string_view text, std::string_view special) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

// systemd unquotes the file, then splits and unquotes $PODSTAGE_COMMAND for env(1). Neither step expands anything.
std::string environment_file(const UnitLaunch& launch) {
  std::string command = inputs_mark(launch);
  for (const std::string& word : launch.argv) command += ' ' + double_quoted(word, "\"\\");
  Environment variables = launch.environment;
  variables.push_back({"PODSTAGE_COMMAND", command});
  std::string text;
  for (const auto& [name, value] : variables) text += fmt::format("{}={}\n", name, double_quoted(value, "\"\\$`"));
  return text;
}

// A containerd that is stopped while it loads its shims takes the remaining ones for dead, and kills their containers.
Result<> let_it_finish_starting(const Bus& bus, std::string_view unit, const std::stop_token& stop) {
  for (const Stopwatch waited; waited.elapsed() < std::chrono::seconds(30);) {
    if (TRY(state_of(bus, unit)).phase != UnitState::Phase::starting) break;
    TRY(pause_for(std::chrono::milliseconds(20), stop));
  }
  return {};
}

class HostSystemd final : public Systemd {
 public:
  Result<UnitState> state(std::string_view unit) override { return unit_state(unit); }

  Result<bool> is_current(const UnitLaunch& launch) override {
    const std::string mark = inputs_mark(launch);
    return bears_mark(TRY(unit_state(launch.unit)), mark) &&
           contains(read_file(environment_path(launch)).value_or(""), mark);
  }

  Result<bool> start(const UnitLaunch& launch, const std::stop_token& stop) override {
    if (contains(launch.argv.front(), "=")) {
      return fail(fmt::format("cannot start {}", launch.argv.front()), "use a path without \"=\"");
    }
    const Bus bus = TRY(Bus::connect());
    const std::string mark = inputs_mark(launch);
    // Also for a current process, as systemd reads the file again after a crash.
    TRY(ensure_file(Root{}, {environment_path(launch), environment_file(launch)}));
    if (bears_mark(TRY(state_of(bus, launch.unit)), mark)) return false;

    TRY(let_it_finish_starting(bus, launch.unit, stop));
    // This clears the count of restarts. It fails for a unit that is not loaded, which has none.
    std::ignore = bus.call("ResetFailedUnit", launch.unit);
    TRY(bus.call("RestartUnit", launch.unit, "replace"));
    for (const Stopwatch waited; waited.elapsed() < std::chrono::minutes(1);) {
      const bool finished = !TRY(bus.has_job(launch.unit));
      const UnitState state = TRY(state_of(bus, launch.unit));
      const bool ended = state.has_exited() || state.phase == UnitState::Phase::stopped;
      if (bears_mark(state, mark) || (finished && ended)) return true;
      TRY(pause_for(std::chrono::milliseconds(10), stop));
    }
    return fail(ErrorKind::timed_out, fmt::format("{} did not start within a minute", launch.unit),
                fmt::format("see `systemctl list-jobs` and `journalctl -u {}`", launch.unit));
  }

  Result<> restart(std::string_view unit) override { return TRY(Bus::connect()).call("RestartUnit", unit, "replace"); }

  Strings last_lines(std::string_view unit, pid_t process, std::size_t count) override {
    return last_journal_lines(unit, count, process);
  }
};

}  // namespace

std::string UnitState::text() const {
  constexpr std::array names{"stopped", "starting", "running", "stopping", "exited"};
  const std::string name = names[static_cast<std::size_t>(phase)];
  if (phase == Phase::exited) return fmt::format("{} ({})", name, last_exit);
  return restarts > 0 ? fmt::format("{} (after {})", name, counted(restarts, "restart")) : name;
}

Result<UnitState> unit_state(std::string_view unit) {
  if (sd_booted() <= 0) return UnitState{};
  return state_of(TRY(Bus::connect()), unit);
}

Result<bool> is_active(std::string_view unit) {
  if (sd_booted() <= 0) return false;
  const std::string state = TRY(TRY(Bus::connect()).text(unit, unit_interface, "ActiveState"));
  return state != "inactive" && state != "failed";
}

Result<bool> is_enabled(const Root& root, const std::string& unit) {
  for (const fs::path units : {"/etc/systemd/system", "/run/systemd/system"}) {
    std::error_code not_a_link;
    if (fs::read_symlink(root.entry(units / unit), not_a_link) == "/dev/null") return false;  // Masked.
    for (const std::string& name : TRY(list_directory(root / units))) {
      if (!name.ends_with(".wants") && !name.ends_with(".requires")) continue;
      if (fs::exists(fs::symlink_status(root.entry(units / name / unit), not_a_link))) return true;
    }
  }
  return false;
}

Result<bool> resumes_after_boot(std::string_view unit) {
  if (sd_booted() <= 0) return false;
  const Bus bus = TRY(Bus::connect());
  // A shutdown is a job that starts this target.
  return TRY(bus.has_job("shutdown.target")) && TRY(bus.text(unit, unit_interface, "UnitFileState")) == "enabled";
}

Systemd& host_systemd() {
  static HostSystemd systemd;
  return systemd;
}

Strings last_journal_lines(std::string_view unit, std::size_t count, pid_t process) {
  sd_journal* opened = nullptr;
  if (sd_journal_open(&opened, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM) < 0) return {};
  const Handle<sd_journal, sd_journal_close> journal{opened};
  // The lines of a process that exits at once may lack their unit, but never their identifier.
  sd_journal_add_match(opened, fmt::format("_SYSTEMD_UNIT={}", unit).c_str(), 0);
  sd_journal_add_disjunction(opened);
  sd_journal_add_match(opened, fmt::format("SYSLOG_IDENTIFIER={}", fs::path(unit).stem()).c_str(), 0);
  sd_journal_add_conjunction(opened);
  sd_id128_t boot{};
  sd_id128_get_boot(&boot);
  sd_journal_add_match(opened, fmt::format("_BOOT_ID={:02x}", fmt::join(boot.bytes, "")).c_str(), 0);
  if (process != 0) sd_journal_add_match(opened, fmt::format("_PID={}", process).c_str(), 0);
  sd_journal_seek_tail(opened);
  const auto field = [&](const std::string& name) {
    const void* data = nullptr;
    std::size_t size = 0;
    if (sd_journal_get_data(opened, name.c_str(), &data, &size) < 0) return std::string();
    return std::string(static_cast<const char*>(data), size).substr(name.size() + 1);
  };
  Strings lines;
  std::string stream;  // Each start of the unit has its own.
  while (lines.size() < count && sd_journal_previous(opened) > 0) {
    if (!lines.empty() && field("_STREAM_ID") != stream) break;
    stream = field("_STREAM_ID");
    // The kubelet says this of RKE2's flags at every start.
    if (std::string line = field("MESSAGE"); !contains(line, "has been deprecated")) lines.push_back(std::move(line));
  }
  std::ranges::reverse(lines);
  return lines;
}

}  // namespace podstage
