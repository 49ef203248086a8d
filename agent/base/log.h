#pragma once

#include "base/events.h"
#include "base/result.h"

// Native journal entries when stderr is the journal, else readable lines on stderr. Safe on any thread.
namespace podstage::log {

// What `journalctl FIELD=value` can filter by. An Error's origin becomes CONFIG_FILE and CONFIG_LINE.
struct Fields {
  std::string component;
  std::string image;
  std::optional<int> generation;
};

void show_debug(bool shown);
void debug(std::string_view message);
void info(event::Id id, std::string_view message, const Fields& fields = {});
void warning(event::Id id, const Error& problem, const Fields& fields = {});
void error(event::Id id, const Error& problem, const Fields& fields = {});

// The current step: STATUS= under systemd, one line rewritten in place on a terminal. Empty clears that line.
void status(std::string_view step);

}  // namespace podstage::log
