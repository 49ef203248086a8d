#pragma once

#include "transport/io.h"
#include "transport/request.h"

// HTTP and WebSocket over TLS. Nothing here has a time limit: a Deadline closes the connection.
namespace podstage {

// Binary messages. One task may read, one write and one ping, all at the same time.
class WebSocket {
 public:
  static constexpr std::size_t largest_message = mib;

  virtual ~WebSocket() = default;
  // Valid until the next call.
  virtual Task<Result<std::string_view>> read() = 0;
  virtual Task<bool> write(std::string_view message) = 0;
  virtual Task<bool> ping() = 0;
  virtual void close() = 0;

  SteadyClock::time_point last_sign_of_life = SteadyClock::now();  // A ping or a pong.
};
using SharedWebSocket = std::shared_ptr<WebSocket>;

// As a Stream it carries what follows a CONNECT.
class TlsConnection : public Stream {
 public:
  // `tcp` is from dial() or listen_on().
  [[nodiscard]] static std::shared_ptr<TlsConnection> over(const SharedStream& tcp, const TlsContext& context);

  // The server's side. It serves one request. An error of the kind `invalid` deserves a reply.
  virtual Task<Result<IncomingRequest>> accept_request() = 0;
  virtual Task<> reply(Reply reply) = 0;
  virtual Task<Result<SharedWebSocket>> accept_upgrade() = 0;

  // The client's side.
  virtual Task<Result<>> handshake(std::string host) = 0;
  // The status of the response. The connection stays open.
  virtual Task<Result<int>> get(std::string path) = 0;
  virtual Task<Result<SharedWebSocket>> upgrade(std::string path) = 0;
};

}  // namespace podstage
