#include "base/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <future>
#include <thread>

#include "base/files.h"

namespace podstage {
namespace {

std::vector<char*> null_terminated(Strings& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, so it may not allocate. Returns only on failure.
void become(char* const* argv, char* const* environment, const std::array<int, 3>& streams, pid_t parent) {
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent) return;
  ::setsid();  // Ctrl-C reaches podstage alone, which then ends its children in order.
  for (const int number : {SIGPIPE, SIGINT, SIGTERM, SIGHUP}) ::signal(number, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int target = 0; target < 3; ++target) {
    if (::dup2(streams[target], target) < 0) return;
  }
  ::execve(argv[0], argv, environment);
}

Result<pid_t> spawn(const Program& program, const Streams& streams) {
  Strings words = program.argv;
  Strings variables;
  for (const auto& [name, value] : program.environment) variables.push_back(name + "=" + value);
  const auto argv = null_terminated(words);
  const auto environment = null_terminated(variables);
  const Fd nothing = TRY(open_file("/dev/null", O_RDWR));
  std::array descriptors{streams.input, streams.output, streams.errors};
  std::ranges::replace(descriptors, -1, nothing.get());

  // The child reports a failed exec through this pipe; a successful one closes it.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return path_failure("run", words.front());
  const Fd reader{ends[0]};
  Fd writer{ends[1]};
  const pid_t parent = ::getpid();
  const pid_t pid = ::fork();
  if (pid < 0) return path_failure("run", words.front());
  if (pid == 0) {
    become(argv.data(), environment.data(), descriptors, parent);
    const int reason = errno;
    std::ignore = ::write(writer.get(), &reason, sizeof reason);
    ::_exit(127);
  }
  writer = Fd{};
  int reason = 0;
  if (TEMP_FAILURE_RETRY(::read(reader.get(), &reason, sizeof reason)) <= 0) return pid;
  TEMP_FAILURE_RETRY(::waitpid(pid, nullptr, 0));
  if (reason == EACCES) TRY(require_exec_mount(words.front()));
  return os_failure(reason, fmt::format("run {}", words.front()));
}

// Unlike a pipe, it needs no reader while the program runs.
Result<Fd> memory_file(std::string_view content = {}) {
  Fd file{::memfd_create("stream", MFD_CLOEXEC)};
  if (!file) return os_failure(errno, "create a file in memory");
  TRY(write_all(file.get(), content, "a file in memory"));
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string first_mebibyte(const Fd& file) {
  std::string content(std::clamp<off_t>(::lseek(file.get(), 0, SEEK_END), 0, mib), '\0');
  content.resize(std::max<ssize_t>(::pread(file.get(), content.data(), content.size(), 0), 0));
  return content;
}

}  // namespace

// The kernel sends the parent-death signal when the forking *thread* ends, so each child has a thread for life.
class Child::Process {
 public:
  Result<> start(const Program& program, const Streams& streams) {
    std::promise<Result<pid_t>> promise;
    auto spawned = promise.get_future();
    thread_ = std::jthread([&, promise = std::move(promise)]() mutable {
      const auto pid = spawn(program, streams);
      promise.set_value(pid);
      if (pid) await_exit(*pid);
    });
    pid_ = TRY(spawned.get());
    return {};
  }

  ~Process() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGTERM);
    if (!wait(std::chrono::seconds(1), {})) ::kill(pid_, SIGKILL);
    thread_.join();
    TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
  }

  [[nodiscard]] pid_t pid() const { return pid_; }

  std::optional<int> wait(Duration timeout, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    exited_.wait_for(lock, stop, timeout, [&] { return status_.has_value(); });
    return status_;
  }

 private:
  // Leaves the zombie, so that the id stays ours until the destructor has sent its signals.
  void await_exit(pid_t pid) {
    siginfo_t ending{};
    TEMP_FAILURE_RETRY(::waitid(P_PID, pid, &ending, WEXITED | WNOWAIT));
    const std::lock_guard lock(mutex_);
    status_ = ending.si_status + (ending.si_code == CLD_EXITED ? 0 : 128);
    exited_.notify_all();
  }

  pid_t pid_ = 0;
  std::mutex mutex_;
  std::condition_variable_any exited_;
  std::optional<int> status_;
  std::jthread thread_;
};

Child::Child(std::unique_ptr<Process> process) : process_(std::move(process)) {}
Child::Child(Child&&) noexcept = default;
Child& Child::operator=(Child&&) noexcept = default;
Child::~Child() = default;

Result<Child> Child::start(const Program& program, const Streams& streams) {
  auto process = std::make_unique<Process>();
  TRY(process->start(program, streams));
  return Child{std::move(process)};
}

pid_t Child::pid() const { return process_->pid(); }

std::optional<int> Child::wait(Duration timeout, const std::stop_token& stop) const {
  return process_->wait(timeout, stop);
}

Result<ProgramOutput> run_program(const Program& program, Duration timeout, const std::stop_token& stop,
                                  std::string_view input) {
  const Fd given = TRY(memory_file(input));
  const Fd output = TRY(memory_file());
  const Fd errors = TRY(memory_file());
  const Streams streams{.input = given.get(), .output = output.get(), .errors = errors.get()};
  const Child child = TRY(Child::start(program, streams));
  const auto status = child.wait(timeout, stop);
  if (stop.stop_requested()) return interrupted();
  if (!status) return fail(fmt::format("{} did not finish within {}", program.argv.front(), format_duration(timeout)));
  return ProgramOutput{.status = *status, .output = first_mebibyte(output), .errors = first_mebibyte(errors)};
}

Result<> require_exec_mount(const fs::path& path) {
  struct statvfs mount {};
  fs::path existing = path;
  while (::statvfs(existing.c_str(), &mount) != 0 && existing.has_relative_path()) existing = existing.parent_path();
  if ((mount.f_flag & ST_NOEXEC) == 0) return {};
  return fail(fmt::format("{} is on a file system that is mounted noexec, so no program can run from it", path),
              fmt::format("take noexec off the mount that `findmnt -T {}` shows (`mount -o remount,exec`, and in "
                          "/etc/fstab), or set data-dir to a folder on another file system",
                          existing));
}

}  // namespace podstage
