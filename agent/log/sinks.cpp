#include "log/sinks.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include <array>

namespace podstage {
namespace {

struct LevelStyle {
  std::string_view prefix;
  int priority = 0;
};

LevelStyle style_of(spdlog::level::level_enum level) {
  constexpr std::array styles{LevelStyle{"debug: ", LOG_DEBUG}, LevelStyle{"", LOG_INFO},
                              LevelStyle{"warning: ", LOG_WARNING}, LevelStyle{"error: ", LOG_ERR}};
  return styles.at(static_cast<std::size_t>(level - spdlog::level::debug));
}

}  // namespace

// The variable alone is not enough: children of a service inherit it with another stderr.
bool stderr_is_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status {};
  return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
         fmt::format("{}:{}", status.st_dev, status.st_ino) == stream;
}

void TerminalSink::replace_progress(std::string_view text) {
  const std::string line = fmt::format("{}{}", std::exchange(shows_progress_, false) ? "\r\033[K" : "", text);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void TerminalSink::sink_it_(const spdlog::details::log_msg& message) {
  replace_progress(fmt::format("{}{}\n", style_of(message.level).prefix, message.payload));
}

void TerminalSink::show(const Progress& progress) {
  constexpr double bar_width = 20;
  winsize window{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0) return;
  std::string line = progress.activity;
  if (progress.done)
    line = fmt::format("[{:<20}] {}", std::string(static_cast<std::size_t>(*progress.done * bar_width), '#'), line);
  const std::scoped_lock lock(mutex_);
  replace_progress(window.ws_col > 0 ? line.substr(0, window.ws_col - 1U) : line);
  shows_progress_ = !line.empty();
}

void JournalSink::sink_it_(const spdlog::details::log_msg& message) {
  const auto& [component, image, generation] = current->fields;
  const Origin origin = current->text.origin.value_or(Origin{});
  Strings entry;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) entry.push_back(fmt::format("{}={}", name, value));
  };
  add("MESSAGE", {message.payload.data(), message.payload.size()});
  add("PRIORITY", std::to_string(style_of(message.level).priority));
  add("SYSLOG_IDENTIFIER", identifier);
  add("MESSAGE_ID", current->id.hex);
  add("COMPONENT", component);
  add("IMAGE", image);
  if (generation) add("GENERATION", std::to_string(*generation));
  add("CONFIG_FILE", origin.file);
  if (origin.line > 0) add("CONFIG_LINE", std::to_string(origin.line));
  std::vector<iovec> parts;
  for (std::string& field : entry) parts.push_back({field.data(), field.size()});
  if (sd_journal_sendv(parts.data(), static_cast<int>(parts.size())) < 0) fallback_->log(message);
}

}  // namespace podstage
