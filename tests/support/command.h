#pragma once

#include <chrono>
#include <functional>

#include "support/scratch.h"

namespace podstage::test {

struct Outcome {
  int status = 0;  // 128 plus the signal, if one ended it.
  std::string out;
  std::string err;
};

// A program in the background, with PATH and the given NAME=value items as its whole environment.
// It is ended when the object goes.
class Background {
 public:
  explicit Background(const Strings& command, const Strings& environment = {});
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string err() const { return output_.read("err"); }  // So far.
  Outcome wait();
  Outcome stop(int signal);

 private:
  ScratchDir output_;
  pid_t pid_ = -1;
};

Outcome run(const Strings& command, const Strings& environment = {});
// The stdout of a command that must succeed.
std::string output_of(const Strings& command);

// The built podstage with --root `node`.
[[nodiscard]] Strings podstage_command(const ScratchDir& node, const Strings& arguments);
Outcome run_podstage(const ScratchDir& node, const Strings& arguments, const Strings& environment = {});

// Moves this test program and all that it starts into a network of their own, with only loopback.
// Every test that could pull an image or ask for cloud metadata calls it first.
void isolate_network();

// Whether `condition` came true. The limit only ends a hung test; it measures nothing.
[[nodiscard]] bool eventually(const std::function<bool()>& condition,
                              std::chrono::seconds limit = std::chrono::seconds(120));

}  // namespace podstage::test
