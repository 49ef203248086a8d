#include "transport/status_socket.h"

#include "transport/tcp_stream.h"
// After the header above.
#include <boost/asio/local/stream_protocol.hpp>

#include "base/files.h"
#include "base/json.h"

namespace podstage {
namespace {

using Local = asio::local::stream_protocol;

Task<> answer_status(Local::acceptor acceptor, std::function<HelperStatus()> status) {
  for (;;) {
    Local::socket socket(io_context());
    ErrorCode error;
    co_await acceptor.async_accept(socket, noting(error));
    if (error) co_await sleep_for(std::chrono::milliseconds(100));
    const Deadline deadline(std::chrono::seconds(2), [&] { std::ignore = socket.close(error); });
    std::string text(4 * kib, '\0');
    co_await socket.async_read_some(asio::buffer(text), noting(error));
    const std::string body = pretty_json(status());
    text = fmt::format("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);
    co_await asio::async_write(socket, asio::buffer(text), noting(error));
  }
}

}  // namespace

Result<> serve_status(const Root& root, std::string_view helper, std::function<HelperStatus()> status) {
  const fs::path path = root / status_socket(helper);
  TRY(make_directories(path.parent_path(), 0700));
  TRY(remove_path(path));
  fs::current_path(path.parent_path());  // A socket's path may have only 107 bytes.
  spawn(answer_status(Local::acceptor(io_context(), Local::endpoint(path.filename())), std::move(status)));
  return {};
}

}  // namespace podstage
