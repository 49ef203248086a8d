#pragma once

#include "base/handle.h"
#include "base/root.h"

namespace podstage {

// Holds the lock, the service's socket and its markers. Empty after a reboot.
inline const fs::path run_directory = "/run/podstage";

// Makes this process the only podstage that writes to the node, until the object goes or the process dies.
class WriterLock {
 public:
  // `command` ("apply", "server", "preload --watch") tells the next comer who is in the way.
  [[nodiscard]] static Result<WriterLock> take(const Root& root, std::string_view command);

  WriterLock(WriterLock&&) = default;
  ~WriterLock();

 private:
  WriterLock(fs::path path, Fd file) : path_(std::move(path)), file_(std::move(file)) {}

  fs::path path_;
  Fd file_;
};

}  // namespace podstage
