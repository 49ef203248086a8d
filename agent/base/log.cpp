#include "base/log.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

namespace podstage::log {
namespace {

std::atomic<bool> debug_shown = false;
std::mutex terminal_mutex;
bool status_line_shown = false;

// The variable alone is not enough: children of a service inherit it with another stderr.
bool stderr_is_journal() {
  static const bool is_journal = [] {
    const char* stream = std::getenv("JOURNAL_STREAM");
    struct stat status {};
    return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
           fmt::format("{}:{}", status.st_dev, status.st_ino) == stream;
  }();
  return is_journal;
}

void to_stderr(std::string_view text, bool is_status) {
  const std::scoped_lock lock(terminal_mutex);
  const std::string line = fmt::format("{}{}", status_line_shown ? "\r\033[K" : "", text);
  std::fwrite(line.data(), 1, line.size(), stderr);
  status_line_shown = is_status && !text.empty();
}

bool to_journal(int priority, event::Id id, std::string_view message, const Fields& fields,
                const std::optional<Origin>& origin) {
  Strings entry;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) entry.push_back(fmt::format("{}={}", name, value));
  };
  add("MESSAGE", message);
  add("PRIORITY", std::to_string(priority));
  add("SYSLOG_IDENTIFIER", "podstage");
  add("MESSAGE_ID", id.hex);
  add("COMPONENT", fields.component);
  add("IMAGE", fields.image);
  if (fields.generation) add("GENERATION", std::to_string(*fields.generation));
  if (origin) add("CONFIG_FILE", origin->file);
  if (origin && origin->line > 0) add("CONFIG_LINE", std::to_string(origin->line));
  std::vector<iovec> parts;
  parts.reserve(entry.size());
  for (std::string& field : entry) parts.push_back({field.data(), field.size()});
  return sd_journal_sendv(parts.data(), static_cast<int>(parts.size())) >= 0;
}

void emit(int priority, std::string_view prefix, event::Id id, std::string_view message, const Fields& fields,
          const std::optional<Origin>& origin = {}) {
  if (stderr_is_journal() && to_journal(priority, id, message, fields, origin)) return;
  to_stderr(fmt::format("{}{}\n", prefix, message), /*is_status=*/false);
}

}  // namespace

void show_debug(bool shown) { debug_shown = shown; }

void debug(std::string_view message) {
  if (debug_shown) emit(LOG_DEBUG, "debug: ", event::none, message, {});
}

void info(event::Id id, std::string_view message, const Fields& fields) { emit(LOG_INFO, "", id, message, fields); }

void warning(event::Id id, const Error& problem, const Fields& fields) {
  emit(LOG_WARNING, "warning: ", id, describe(problem), fields, problem.origin);
}

void error(event::Id id, const Error& problem, const Fields& fields) {
  emit(LOG_ERR, "error: ", id, describe(problem), fields, problem.origin);
}

void status(std::string_view step) {
  step = step.substr(0, step.find('\n'));  // A second line would be another notify assignment.
  if (!step.empty()) sd_notify(0, fmt::format("STATUS={}", step).c_str());
  winsize window{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0) return;
  to_stderr(window.ws_col > 0 ? step.substr(0, window.ws_col - 1U) : step, /*is_status=*/true);
}

}  // namespace podstage::log
