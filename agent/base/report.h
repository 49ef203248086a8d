#pragma once

#include <functional>

#include "base/events.h"
#include "base/result.h"

// What work in progress has to say. It hands these values up, and only the top of a command or the service logs them.
namespace podstage {

// What `journalctl FIELD=value` can filter by. An Error's origin becomes CONFIG_FILE and CONFIG_LINE.
struct JournalFields {
  std::string component;
  std::string image;
  std::optional<int> generation;
};

struct Notice {
  enum class Level { debug, info, warning, error };
  // A retry meets the same problem again, which need not be told again.
  enum class Repeat { always, once_per_request, once };

  Level level = Level::info;
  event::Id id;
  Error text;
  JournalFields fields;
  Repeat repeat = Repeat::always;
};
using Notices = std::vector<Notice>;

struct Progress {
  std::string activity;        // Empty when the work has ended.
  std::optional<double> done;  // From 0 to 1.
};

// Where both go. It is called from any thread; by default they go nowhere.
struct Reporter {
  std::function<void(const Notice&)> notice = [](const Notice&) {};
  std::function<void(const Progress&)> progress = [](const Progress&) {};

  void debug(std::string message) const {
    notice({Notice::Level::debug, event::none, {.problem = std::move(message)}});
  }
  void info(event::Id id, std::string message, JournalFields fields = {}) const {
    notice({Notice::Level::info, id, {.problem = std::move(message)}, std::move(fields)});
  }
  void warning(event::Id id, Error problem, JournalFields fields = {}) const {
    notice({Notice::Level::warning, id, std::move(problem), std::move(fields)});
  }
  void error(event::Id id, Error problem, JournalFields fields = {}) const {
    notice({Notice::Level::error, id, std::move(problem), std::move(fields)});
  }
};

}  // namespace podstage
