#include "link/server.h"

#include "base/handle.h"

namespace podstage {
namespace {

// A server that has lost its power is noticed within 5 + 4 + 1 + 4 seconds.
constexpr std::chrono::seconds probe_interval{5};
constexpr std::chrono::seconds answer_limit{4};
constexpr std::chrono::seconds retry_pause{1};
constexpr int failures_until_down = 2;

}  // namespace

LinkedPeer::LinkedPeer(const Shared& shared, HostPort api, std::uint16_t supervisor) : shared_(shared) {
  supervisor_.address = {api.host, supervisor};
  api_.address = std::move(api);
}

void LinkedPeer::start() {
  spawn(keep_probing(shared_from_this()));
  spawn(keep_tunnel(shared_from_this()));
}

void LinkedPeer::retire() {
  is_retired_ = true;
  want_tunnel(false);
  supervisor_.pause.notify();
  cut(Service::api);
  cut(Service::supervisor);
}

void LinkedPeer::want_tunnel(bool is_wanted) {
  if (std::exchange(wants_tunnel_, is_wanted) == is_wanted) return;
  if (tunnel_ && !is_wanted) tunnel_->close("it is no longer needed");
  supervisor_.pause.notify();
}

LinkedServer LinkedPeer::status() const {
  Strings problems{supervisor_.problem, api_.problem};
  std::erase(problems, "");
  return {.host = api_.address.host,
          .ready = api_.state == State::up,
          .tunnel = supervisor_.state == State::up,
          .connections = api_.relayed.size() + supervisor_.relayed.size(),
          .problem = join(problems, "; ")};
}

Task<bool> LinkedPeer::relay(Service service, SharedStream client) {
  Port& port = of(service);
  const Result<SharedStream> server = co_await dial(port.address, answer_limit);
  if (!server && port.state == State::up) port.pause.notify();
  if (!server || is_retired_) co_return false;
  port.relayed.insert(*server);
  const ScopeGuard<std::function<void()>> forget([&] { port.relayed.erase(*server); });
  co_await splice(client, *server);
  co_return true;
}

void LinkedPeer::cut(Service service) {
  for (const SharedStream& stream : of(service).relayed) stream->close();
}

void LinkedPeer::note(Service service, const Result<>& outcome) {
  Port& port = of(service);
  const State before = port.state;
  const std::string what =
      fmt::format("{} {}", service == Service::api ? "the API server at" : "the tunnel to", port.address.text());
  port.failures = outcome ? 0 : port.failures + 1;
  if (outcome) {
    port.state = State::up;
    port.problem.clear();
  } else if (port.failures >= failures_until_down) {
    port.state = State::down;
    port.problem = fmt::format("{} is down: {}", what, outcome.error().problem);
  } else if (service == Service::supervisor) {
    port.state = State::unknown;
  }
  if (port.state == before || is_retired_) return;
  if (port.state == State::up) shared_.reporter.info(event::none, what + " is up");
  if (port.state == State::down) {
    shared_.reporter.warning(
        event::server_unreachable,
        {.problem = port.problem,
         .remedy = "podstage keeps trying; if this lasts, check that server and the firewalls on the way"});
  }
  shared_.on_change();
}

Task<Result<std::shared_ptr<TlsConnection>>> LinkedPeer::connect(HostPort address) {
  const Result<SharedStream> tcp = co_await dial(address, answer_limit);
  if (!tcp) co_return fail(tcp.error());
  const Result<TlsContext> context = shared_.tls();
  if (!context) co_return fail(context.error());
  const auto connection = TlsConnection::over(*tcp, *context);
  const Deadline deadline(answer_limit, [&] { connection->close(); });
  const Result<> shaken = co_await connection->handshake(address.host);
  if (deadline.has_expired()) co_return fail("it does not answer");
  if (!shaken) co_return fail(shaken.error());
  co_return connection;
}

// On one connection for as long as that lasts: hundreds of workers ask.
Task<Result<>> LinkedPeer::probe() {
  if (!probe_) {
    const auto connection = co_await connect(api_.address);
    if (!connection) co_return fail(connection.error());
    probe_ = *connection;
  }
  const Deadline deadline(answer_limit, [this] { probe_->close(); });
  const std::string path = "/readyz";
  const Result<int> status = co_await probe_->get(path);
  if (!status) {
    probe_.reset();
    co_return fail(deadline.has_expired() ? "it does not answer" : status.error().problem);
  }
  // A refusal of this node's certificate is no fault of that server's.
  if (*status >= 500) co_return fail("it is not ready");
  co_return Result<>();
}

Task<Result<>> LinkedPeer::run_tunnel() {
  const auto connection = co_await connect(supervisor_.address);
  if (!connection) co_return fail(connection.error());
  std::optional<Deadline> deadline(std::in_place, 3 * answer_limit, [&] { (*connection)->close(); });
  const std::string path = tunnel_path;
  const Result<SharedWebSocket> socket = co_await (*connection)->upgrade(path);
  if (!socket) co_return fail(deadline->has_expired() ? "it does not answer" : socket.error().problem);
  deadline.reset();
  if (!wants_tunnel_) co_return Result<>();
  tunnel_ = std::make_shared<Tunnel>(*socket, shared_.dialler);
  note(Service::supervisor, {});
  const std::string end = co_await tunnel_->run();
  tunnel_.reset();
  co_return fail(end);
}

Task<> LinkedPeer::keep_probing(std::shared_ptr<LinkedPeer> self) {
  while (!self->is_retired_) {
    const Result<> outcome = co_await self->probe();
    self->note(Service::api, outcome);
    const Duration pause = outcome ? probe_interval : retry_pause;
    co_await self->api_.pause.wait_for(pause);
  }
}

Task<> LinkedPeer::keep_tunnel(std::shared_ptr<LinkedPeer> self) {
  Port& port = self->supervisor_;
  while (!self->is_retired_) {
    if (!self->wants_tunnel_) {
      port.state = State::unknown;
      port.problem.clear();
      co_await port.pause.wait();
      continue;
    }
    const Result<> outcome = co_await self->run_tunnel();
    if (!self->wants_tunnel_ || outcome) continue;
    self->note(Service::supervisor, outcome);
    const Duration pause = retry_pause * std::min(port.failures, 3);
    co_await port.pause.wait_for(pause);
  }
}

}  // namespace podstage
