#include "transport/connection.h"

#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket.hpp>
#include <boost/beast/websocket/ssl.hpp>

#include "transport/tcp_stream.h"

namespace podstage {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;
using SslSocket = asio::ssl::stream<asio::ip::tcp::socket>;

Failure broken(const ErrorCode& error) {
  const bool has_ended =
      error == asio::error::eof || error == asio::ssl::error::stream_truncated || error == http::error::end_of_stream;
  return fail(ErrorKind::unreachable, has_ended ? "the other side has closed the connection" : error.message());
}

class BeastWebSocket final : public WebSocket {
 public:
  BeastWebSocket(SharedStream owner, SslSocket& socket) : stream(socket), owner_(std::move(owner)) {
    stream.binary(true);
    stream.auto_fragment(false);
    stream.read_message_max(largest_message);
    stream.write_buffer_bytes(33 * kib);  // A client masks its messages in there.
    stream.control_callback(
        [this](beast::websocket::frame_type, beast::string_view) { last_sign_of_life = SteadyClock::now(); });
  }

  Task<Result<std::string_view>> read() override {
    buffer_.clear();
    if (buffer_.capacity() > 128 * kib) buffer_.shrink_to_fit();
    ErrorCode error;
    co_await stream.async_read(buffer_, noting(error));
    if (error) co_return broken(error);
    if (!stream.got_binary()) co_return fail("the other side has sent text");
    co_return std::string_view(static_cast<const char*>(buffer_.data().data()), buffer_.size());
  }

  Task<bool> write(std::string_view message) override {
    ErrorCode error;
    co_await stream.async_write(asio::const_buffer(message.data(), message.size()), noting(error));
    co_return !error;
  }

  Task<bool> ping() override {
    const beast::websocket::ping_data empty;
    ErrorCode error;
    co_await stream.async_ping(empty, noting(error));
    co_return !error;
  }

  void close() override { owner_->close(); }

  beast::websocket::stream<SslSocket&, /*deflateSupported=*/false> stream;

 private:
  SharedStream owner_;
  beast::flat_buffer buffer_;
};

class BeastConnection final : public TlsConnection, public std::enable_shared_from_this<BeastConnection> {
 public:
  BeastConnection(asio::ip::tcp::socket socket, asio::ssl::context& context) : socket_(std::move(socket), context) {}

  Task<std::size_t> read(std::span<char> buffer) override {
    const asio::mutable_buffer room(buffer.data(), buffer.size());
    if (const std::size_t early = asio::buffer_copy(room, buffer_.data()); early > 0) {
      buffer_.consume(early);
      co_return early;
    }
    ErrorCode error;
    co_return co_await socket_.async_read_some(room, noting(error));
  }

  Task<bool> write(std::string_view bytes) override {
    ErrorCode error;
    co_await asio::async_write(socket_, asio::const_buffer(bytes.data(), bytes.size()), noting(error));
    co_return !error;
  }

  void close() override {
    ErrorCode ignored;
    std::ignore = socket_.next_layer().close(ignored);
  }

  Task<Result<IncomingRequest>> accept_request() override {
    ErrorCode error;
    co_await socket_.async_handshake(SslSocket::server, noting(error));
    if (error) co_return broken(error);
    http::request_parser<http::string_body> parser;
    parser.header_limit(largest_request_head);
    parser.body_limit(largest_request_body);
    co_await http::async_read(socket_, buffer_, parser, noting(error));
    // A load balancer's health check closes without a request.
    if (error != http::error::end_of_stream && error.category() == make_error_code(http::error::body_limit).category())
      co_return fail(error.message());
    if (error) co_return broken(error);
    request_ = parser.release();
    IncomingRequest request;
    request.method = request_.method_string();
    request.target = request_.target();
    request.body = std::move(request_.body());
    request.certificate = peer_certificate_of(socket_.native_handle());
    for (const auto& field : request_) request.headers.emplace(to_lower(field.name_string()), field.value());
    co_return request;
  }

  Task<> reply(Reply reply) override {
    const std::string text =
        fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
                    reply.status, std::string_view(http::obsolete_reason(http::int_to_status(reply.status))),
                    reply.content_type, reply.body.size(), reply.body);
    co_await write(text);
  }

  Task<Result<SharedWebSocket>> accept_upgrade() override {
    const auto upgraded = std::make_shared<BeastWebSocket>(shared_from_this(), socket_);
    upgraded->stream.set_option(beast::websocket::stream_base::decorator(
        [](beast::websocket::response_type& response) { response.set(http::field::server, "podstage"); }));
    ErrorCode error;
    co_await upgraded->stream.async_accept(request_, noting(error));
    if (error) co_return broken(error);
    co_return upgraded;
  }

  Task<Result<>> handshake(std::string host) override {
    if (!parse_address(host)) SSL_set_tlsext_host_name(socket_.native_handle(), host.c_str());
    host_ = contains(host, ":") ? '[' + host + ']' : host;
    ErrorCode error;
    co_await socket_.async_handshake(SslSocket::client, noting(error));
    if (const long fault = SSL_get_verify_result(socket_.native_handle()); fault != X509_V_OK) {
      co_return fail(ErrorKind::tls,
                     fmt::format("its certificate is not valid here: {}", X509_verify_cert_error_string(fault)));
    }
    if (error) co_return broken(error);
    co_return Result<>();
  }

  Task<Result<int>> get(std::string path) override {
    const std::string text = fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: podstage\r\n\r\n", path, host_);
    co_await write(text);
    http::response_parser<http::string_body> parser;
    parser.body_limit(64 * kib);
    ErrorCode error;
    co_await http::async_read(socket_, buffer_, parser, noting(error));
    if (error) co_return broken(error);
    co_return static_cast<int>(parser.get().result_int());
  }

  Task<Result<SharedWebSocket>> upgrade(std::string path) override {
    const auto upgraded = std::make_shared<BeastWebSocket>(shared_from_this(), socket_);
    beast::websocket::response_type response;
    ErrorCode error;
    co_await upgraded->stream.async_handshake(response, host_, path, noting(error));
    if (error == beast::websocket::error::upgrade_declined) {
      co_return fail(ErrorKind::refused,
                     fmt::format("it refuses this node's certificate (HTTP status {})", response.result_int()));
    }
    if (error) co_return broken(error);
    co_return upgraded;
  }

 private:
  SslSocket socket_;
  beast::flat_buffer buffer_{64 * kib};
  http::request<http::string_body> request_;
  std::string host_;
};

}  // namespace

std::shared_ptr<TlsConnection> TlsConnection::over(const SharedStream& tcp, const TlsContext& context) {
  SSL_CTX_up_ref(context.get());  // For the wrapper, which frees it. The connection takes a reference of its own.
  asio::ssl::context wrapper(context.get());
  return std::make_shared<BeastConnection>(std::move(dynamic_cast<TcpStream&>(*tcp).socket), wrapper);
}

}  // namespace podstage
