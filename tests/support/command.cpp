#include "support/command.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "base/text.h"
#include "support/checks.h"

namespace podstage::test {
namespace {

std::vector<char*> c_strings(const Strings& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Background::Background(const Strings& command, const Strings& environment) {
  Strings variables = environment;
  variables.emplace_back("PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, (output_ / "out").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&streams, STDERR_FILENO, (output_ / "err").c_str(), O_WRONLY | O_CREAT, 0600);
  const int error = posix_spawnp(&pid_, command[0].c_str(), &streams, nullptr, c_strings(command).data(),
                                 c_strings(variables).data());
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) FAIL("cannot start " << command[0] << "; ./dev test installs what the tests need");
}

Background::~Background() {
  if (pid_ < 0) return;
  ::kill(pid_, SIGTERM);
  if (eventually([&] { return ::waitpid(pid_, nullptr, WNOHANG) != 0; }, std::chrono::seconds(10))) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

Outcome Background::wait() {
  if (pid_ < 0) FAIL("the program has already ended");
  int status = 0;
  ::waitpid(std::exchange(pid_, -1), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), output_.read("out"), err()};
}

Outcome Background::stop(int signal) {
  if (pid_ > 0) ::kill(pid_, signal);
  return wait();
}

Outcome run(const Strings& command, const Strings& environment) { return Background(command, environment).wait(); }

std::string output_of(const Strings& command) {
  const Outcome outcome = run(command);
  if (outcome.status != 0) FAIL(join(command, " ") << " exited with " << outcome.status << ": " << outcome.err);
  return outcome.out;
}

Strings podstage_command(const ScratchDir& node, const Strings& arguments) {
  Strings command{PODSTAGE_BINARY};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.insert(command.end(), {"--root", node.path()});
  return command;
}

Outcome run_podstage(const ScratchDir& node, const Strings& arguments, const Strings& environment) {
  return run(podstage_command(node, arguments), environment);
}

void isolate_network() {
  static bool isolated = false;
  if (isolated) return;
  if (::unshare(CLONE_NEWNET) != 0) FAIL("this test cannot run here: it needs root, for a network namespace");
  output_of({"ip", "link", "set", "lo", "up"});
  isolated = true;
}

bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

}  // namespace podstage::test
