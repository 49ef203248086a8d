#pragma once

#include <sys/types.h>

#include <memory>

#include "base/clock.h"
#include "base/environment.h"

namespace podstage {

struct Program {
  Strings argv;             // The first is this process's path of the executable; PATH is not searched.
  Environment environment;  // All of it: nothing is inherited.
};

// The descriptors that become a child's standard streams; -1 is /dev/null.
struct Streams {
  int input = -1;
  int output = -1;
  int errors = -1;
};

// A process that does not outlive this object, nor podstage. Any thread may start, use or drop it.
class Child {
 public:
  [[nodiscard]] static Result<Child> start(const Program& program, const Streams& streams = {});
  Child(Child&&) noexcept;
  Child& operator=(Child&&) noexcept;
  // Sends SIGTERM, and SIGKILL a second later.
  ~Child();

  [[nodiscard]] pid_t pid() const;
  // The exit status (128 + N after signal N), or nothing if it still runs after `timeout` or a stop request.
  [[nodiscard]] std::optional<int> wait(Duration timeout = {}, const std::stop_token& stop = {}) const;

 private:
  class Process;
  explicit Child(std::unique_ptr<Process> process);
  std::unique_ptr<Process> process_;
};

struct ProgramOutput {
  int status = 0;
  std::string output;
  std::string errors;
};

// Runs a program to its end. Any exit status is a result; an error means that it did not start or finish.
[[nodiscard]] Result<ProgramOutput> run_program(const Program& program, Duration timeout = std::chrono::seconds(10),
                                                const std::stop_token& stop = {}, std::string_view input = {});

// Fails, naming the cause, if `path` (or the nearest folder above it that exists) is on a noexec mount.
[[nodiscard]] Result<> require_exec_mount(const fs::path& path);

}  // namespace podstage
