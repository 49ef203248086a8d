#pragma once

#include <spdlog/sinks/base_sink.h>

#include <mutex>

#include "base/report.h"

// spdlog's own sinks know neither the journal's fields nor a progress line. Private to this folder.
namespace podstage {

[[nodiscard]] bool stderr_is_journal();

// Lines on stderr, above the progress line.
class TerminalSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  // Does nothing unless stderr is a terminal.
  void show(const Progress& progress);

 private:
  void sink_it_(const spdlog::details::log_msg& message) override;
  void flush_() override {}
  void replace_progress(std::string_view text);

  bool shows_progress_ = false;
};

class JournalSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  // spdlog passes on a text and a level alone, so the fields come from the notice that this thread is logging.
  static inline thread_local const Notice* current = nullptr;

  static inline std::string identifier = "podstage";

  explicit JournalSink(spdlog::sink_ptr fallback) : fallback_(std::move(fallback)) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override;
  void flush_() override {}

  spdlog::sink_ptr fallback_;
};

}  // namespace podstage
