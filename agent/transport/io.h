#pragma once

#include <utility>
// After <utility>, which Asio needs and does not include.
#include <boost/asio/awaitable.hpp>
#include <functional>
#include <span>

#include "base/clock.h"
#include "base/net/address.h"
#include "base/report.h"
#include "base/thread_pool.h"

// Coroutines and sockets for the link and the supervisor. All of it but post() belongs to the one thread that calls
// run_io(), so nothing needs a lock.
namespace podstage {

template <class T = void>
using Task = boost::asio::awaitable<T>;

// Runs the tasks until `stop` fires, and then ends the process, which has nothing to save.
[[noreturn]] void run_io(const Reporter& reporter, const std::stop_token& stop);
// An exception ends that task alone, and is reported.
void spawn(Task<> task);
// From any thread.
void post(std::function<void()> work);
Task<> sleep_for(Duration duration);

// A condition variable for tasks.
class Signal {
 public:
  Signal();
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;
  ~Signal();

  Task<> wait();
  Task<> wait_for(Duration limit);
  void notify();

 private:
  struct Timer;
  std::unique_ptr<Timer> timer_;
};

// Calls back after that long, unless it is destroyed first.
class Deadline {
 public:
  Deadline(Duration limit, std::function<void()> on_expiry);
  [[nodiscard]] bool has_expired() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// For work that blocks.
Task<Result<>> run_on(ThreadPool& pool, std::function<Result<>()> work);

// One task may read while another writes.
class Stream {
 public:
  virtual ~Stream() = default;
  // Zero at the end, whatever its cause.
  virtual Task<std::size_t> read(std::span<char> buffer) = 0;
  virtual Task<bool> write(std::string_view bytes) = 0;
  // Ends what waits.
  virtual void close() = 0;
};
using SharedStream = std::shared_ptr<Stream>;

// Copies both ways, no faster than each side takes it, until one of the two ends. Then it closes both.
Task<> splice(SharedStream one, SharedStream other);

// The limit is for each of the host's addresses.
Task<Result<SharedStream>> dial(HostPort target, Duration limit);

// Each connection gets a task. While `most` of those run, further ones wait in the kernel's queue.
using OnConnection = std::function<Task<>(SharedStream connection, std::string peer)>;
[[nodiscard]] Result<> listen_on(const SocketAddress& address, std::size_t most, OnConnection serve);

}  // namespace podstage
