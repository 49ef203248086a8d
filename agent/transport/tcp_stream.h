#pragma once

#include "transport/io.h"
// Costly to compile, so only this folder sees it.
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

namespace podstage {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

[[nodiscard]] asio::io_context& io_context();
// Has an operation set `error` in place of throwing.
[[nodiscard]] inline auto noting(ErrorCode& error) { return asio::redirect_error(asio::use_awaitable, error); }

// What dial() and listen_on() give.
class TcpStream final : public Stream {
 public:
  Task<std::size_t> read(std::span<char> buffer) override;
  Task<bool> write(std::string_view bytes) override;
  void close() override;

  asio::ip::tcp::socket socket{io_context()};
};

}  // namespace podstage
