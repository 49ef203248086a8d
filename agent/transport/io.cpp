#include "transport/io.h"

#include <netinet/tcp.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/files.h"
#include "base/handle.h"
#include "transport/tcp_stream.h"

namespace podstage {
namespace {

using asio::ip::tcp;

// The kernel gives up on a peer that has been silent for a minute.
void tune(tcp::socket& socket) {
  const auto set = [&](int level, int name, int value) {
    ::setsockopt(socket.native_handle(), level, name, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
}

// If the writing fails, the other direction still delivers what that side has sent, and then ends both.
Task<> copy_stream(SharedStream from, SharedStream to) {
  constexpr std::size_t size = 32 * kib;
  const auto buffer = std::make_unique_for_overwrite<char[]>(size);
  for (;;) {
    const std::size_t count = co_await from->read(std::span(buffer.get(), size));
    if (count == 0) break;
    const bool is_written = co_await to->write(std::string_view(buffer.get(), count));
    if (!is_written) co_return;
  }
  from->close();
  to->close();
}

struct Listener {
  tcp::acceptor acceptor{io_context()};
  std::size_t room = 0;
  OnConnection serve;
  Signal has_room;
};

Task<> serve_counted(std::shared_ptr<Listener> listener, std::shared_ptr<TcpStream> stream, std::string peer) {
  const ScopeGuard give_back([&] {
    ++listener->room;
    listener->has_room.notify();
  });
  co_await listener->serve(std::move(stream), std::move(peer));
}

Task<> accept_all(std::shared_ptr<Listener> listener) {
  for (;;) {
    while (listener->room == 0) co_await listener->has_room.wait();
    auto stream = std::make_shared<TcpStream>();
    tcp::endpoint peer;
    ErrorCode error;
    co_await listener->acceptor.async_accept(stream->socket, peer, noting(error));
    if (error) {  // Out of descriptors, most likely.
      co_await sleep_for(std::chrono::milliseconds(100));
      continue;
    }
    tune(stream->socket);
    --listener->room;
    const std::string text = peer.address().to_string();
    spawn(serve_counted(listener, std::move(stream), text.substr(text.starts_with("::ffff:") ? 7 : 0)));
  }
}

Task<Result<SharedStream>> connect_to(tcp::endpoint endpoint, std::string name, Duration limit) {
  const auto stream = std::make_shared<TcpStream>();
  const Deadline deadline(limit, [&] { stream->close(); });
  ErrorCode error;
  co_await stream->socket.async_connect(endpoint, noting(error));
  if (deadline.has_expired()) co_return fail(ErrorKind::timed_out, fmt::format("{} does not answer", name));
  if (error) co_return fail(ErrorKind::unreachable, fmt::format("cannot connect to {}: {}", name, error.message()));
  tune(stream->socket);
  co_return stream;
}

}  // namespace

asio::io_context& io_context() {
  // Never destroyed: its tasks refer to objects that would be gone by then.
  static auto* const context = new asio::io_context(1);
  return *context;
}

void run_io(const Reporter& reporter, const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [] { io_context().stop(); });
  const auto keep_running = asio::make_work_guard(io_context());
  while (!stop.stop_requested()) {
    try {
      io_context().run();
    } catch (const std::exception& error) {
      reporter.error(event::none,
                     {.problem = fmt::format("a connection has ended because of a bug in podstage: {}", error.what())});
    }
  }
  std::quick_exit(EXIT_SUCCESS);
}

void spawn(Task<> task) {
  asio::co_spawn(io_context(), std::move(task), [](const std::exception_ptr& thrown) {
    if (thrown) std::rethrow_exception(thrown);
  });
}

void post(std::function<void()> work) { asio::post(io_context(), std::move(work)); }

Task<> sleep_for(Duration duration) {
  asio::steady_timer timer(io_context(), duration);
  co_await timer.async_wait(asio::use_awaitable);
}

struct Signal::Timer : asio::steady_timer {
  using asio::steady_timer::steady_timer;
};

Signal::Signal() : timer_(std::make_unique<Timer>(io_context(), SteadyClock::time_point::max())) {}
Signal::~Signal() = default;

Task<> Signal::wait() {
  ErrorCode cancelled;
  co_await timer_->async_wait(noting(cancelled));
}

Task<> Signal::wait_for(Duration limit) {
  const Deadline deadline(limit, [this] { notify(); });
  co_await wait();
}

void Signal::notify() { timer_->cancel(); }

struct Deadline::State {
  asio::steady_timer timer{io_context()};
  bool has_expired = false;
};

Deadline::Deadline(Duration limit, std::function<void()> on_expiry) : state_(std::make_shared<State>()) {
  state_->timer.expires_after(limit);
  state_->timer.async_wait(
      [weak = std::weak_ptr(state_), on_expiry = std::move(on_expiry)](const ErrorCode& /*error*/) {
        if (const auto state = weak.lock()) {
          state->has_expired = true;
          on_expiry();
        }
      });
}

bool Deadline::has_expired() const { return state_->has_expired; }

Task<Result<>> run_on(ThreadPool& pool, std::function<Result<>()> work) {
  Result<> outcome;
  Signal done;
  pool.add([&] {
    outcome = catching(work);
    post([&done] { done.notify(); });
  });
  co_await done.wait();
  co_return outcome;
}

Task<std::size_t> TcpStream::read(std::span<char> buffer) {
  ErrorCode error;
  co_return co_await socket.async_read_some(asio::mutable_buffer(buffer.data(), buffer.size()), noting(error));
}

Task<bool> TcpStream::write(std::string_view bytes) {
  ErrorCode error;
  co_await asio::async_write(socket, asio::const_buffer(bytes.data(), bytes.size()), noting(error));
  co_return !error;
}

void TcpStream::close() {
  ErrorCode ignored;
  std::ignore = socket.close(ignored);
}

Task<> splice(SharedStream one, SharedStream other) {
  spawn(copy_stream(one, other));
  co_await copy_stream(other, one);
}

Task<Result<SharedStream>> dial(HostPort target, Duration limit) {
  ErrorCode error;
  std::vector<tcp::endpoint> endpoints{{asio::ip::make_address(target.host, error), target.port}};
  if (error) {  // Only names wait for the resolver's one thread.
    tcp::resolver resolver(io_context());
    const std::string port = std::to_string(target.port);
    const auto found = co_await resolver.async_resolve(target.host, port, noting(error));
    endpoints.assign(found.begin(), found.end());
  }
  Result<SharedStream> stream = fail(ErrorKind::unreachable, fmt::format("cannot look up the name {}", target.host));
  const std::string name = target.text();
  for (const tcp::endpoint& endpoint : endpoints) {
    stream = co_await connect_to(endpoint, name, limit);
    if (stream) break;
  }
  co_return stream;
}

Result<> listen_on(const SocketAddress& address, std::size_t most, OnConnection serve) {
  const auto listener = std::make_shared<Listener>();
  listener->room = most;
  listener->serve = std::move(serve);
  try {
    const tcp::endpoint endpoint(asio::ip::make_address(address.address.text()), address.port);
    listener->acceptor.open(endpoint.protocol());
    listener->acceptor.set_option(tcp::acceptor::reuse_address(true));
    if (address.address.ipv6) listener->acceptor.set_option(asio::ip::v6_only(false));
    listener->acceptor.bind(endpoint);
    listener->acceptor.listen();
  } catch (const boost::system::system_error& error) {
    const bool lacks_family = error.code() == asio::error::address_family_not_supported;
    return fail(lacks_family ? ErrorKind::unsupported : ErrorKind::system,
                fmt::format("cannot listen on {}: {}", address.text(), error.code().message()),
                fmt::format("`ss -ltnp sport = :{}` shows whether another program has that port", address.port));
  }
  spawn(accept_all(listener));
  return {};
}

}  // namespace podstage
