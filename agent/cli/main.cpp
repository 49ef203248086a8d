#include <semaphore.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/handle.h"
#include "base/text.h"
#include "cli/manual.h"
#include "cli/parser.h"
#include "log/log.h"

// The process around a command: its environment, signals and exit status.
namespace podstage {
namespace {

sem_t stop_signal;

// A handler may do next to nothing, so a thread passes the signal on. A second Ctrl-C ends the process at once.
Result<ExitStatus> run_until_signalled(const Command& command, Invocation invocation) {
  std::stop_source stop;
  invocation.stop = stop.get_token();
  ::sem_init(&stop_signal, 0, 0);
  const std::jthread relay([&] {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    TEMP_FAILURE_RETRY(::sem_wait(&stop_signal));
    stop.request_stop();
  });
  const ScopeGuard release_relay([] { ::sem_post(&stop_signal); });
  struct sigaction action {};
  action.sa_handler = [](int) { ::sem_post(&stop_signal); };
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGTERM, &action, nullptr);
  action.sa_flags |= SA_RESETHAND;
  ::sigaction(SIGINT, &action, nullptr);
  return command.run(invocation);
}

ExitStatus bad_usage(Error error, const Command* command = nullptr) {
  if (error.remedy.empty()) {
    error.remedy = fmt::format("see `podstage {}--help`", command != nullptr ? std::string(command->name) + ' ' : "");
  }
  logger().error(event::none, error);
  return ExitStatus::bad_usage;
}

Result<ExitStatus> run_command_line(const Strings& words) {
  Commands commands = public_commands();
  commands.push_back(generate_command());
  const auto line = read_command_line(words, commands);
  if (!line) return bad_usage(line.error());
  if (line->version) {
    fmt::print("{}", version_text());
    return ExitStatus::fine;
  }
  if (line->plain.empty()) {
    fmt::print(line->help ? stdout : stderr, "{}", general_help());
    return line->help ? ExitStatus::fine : ExitStatus::bad_usage;
  }
  const auto command = find_command(*line, commands);
  if (line->help) {
    fmt::print("{}", command ? command_help(**command) : general_help());
    return ExitStatus::fine;
  }
  if (!command) return bad_usage(command.error());
  auto invocation = parse_invocation(*line, **command);
  if (!invocation) return bad_usage(invocation.error(), *command);
  invocation->environment = process_environment();
  return run_until_signalled(**command, std::move(*invocation));
}

}  // namespace
}  // namespace podstage

int main(int count, char** arguments) {
  using namespace podstage;
  std::signal(SIGPIPE, SIG_IGN);
  Result<ExitStatus> status;
  try {
    status = run_command_line({arguments + 1, arguments + count});
    if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the output");
  } catch (const std::system_error& error) {
    // A reader such as `head` has seen enough, which needs no message.
    status = error.code() == std::errc::broken_pipe ? Result<ExitStatus>{ExitStatus::failed} : fail(error.what());
  } catch (const std::exception& error) {
    status = fail(error.what());
  }
  if (!status) logger().error(event::none, status.error());
  return static_cast<int>(status.value_or(ExitStatus::failed));
}
