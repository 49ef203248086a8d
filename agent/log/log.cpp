#include "log/log.h"

#include <spdlog/logger.h>
#include <systemd/sd-daemon.h>

#include "log/sinks.h"

namespace podstage {
namespace {

struct Logging {
  std::shared_ptr<TerminalSink> terminal = std::make_shared<TerminalSink>();
  spdlog::logger logger{"podstage",
                        stderr_is_journal() ? spdlog::sink_ptr(std::make_shared<JournalSink>(terminal)) : terminal};
};

Logging& logging() {
  static Logging instance;
  return instance;
}

void log_notice(const Notice& notice) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  JournalSink::current = &notice;
  logging().logger.log(levels[static_cast<std::size_t>(notice.level)], "{}", describe(notice.text));
  JournalSink::current = nullptr;
}

void log_progress(const Progress& progress) {
  // A second line would be another assignment to systemd.
  const std::string line = progress.activity.substr(0, progress.activity.find('\n'));
  if (!line.empty()) sd_notify(0, ("STATUS=" + line).c_str());
  logging().terminal->show({line, progress.done});
}

}  // namespace

const Reporter& logger() {
  static const Reporter reporter{log_notice, log_progress};
  return reporter;
}

void log_as(std::string identifier) { JournalSink::identifier = std::move(identifier); }

void show_debug(bool shown) { logging().logger.set_level(shown ? spdlog::level::debug : spdlog::level::info); }

}  // namespace podstage
