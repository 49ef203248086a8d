#include "service/control.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/files.h"
#include "base/json.h"
#include "base/lock.h"

namespace podstage {
namespace {

const Strings request_names{"reload", "rollback", "renew"};
const fs::path control_path = run_directory / "control";

// `attach` is bind or connect. A socket's path is limited to 108 bytes, so it is named through its open folder.
Result<Fd> control_socket(const Root& root, int (*attach)(int, const sockaddr*, socklen_t)) {
  const Fd folder = TRY(open_file(root / run_directory, O_PATH | O_DIRECTORY));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}/{}", folder.get(), control_path.filename());
  Fd socket{::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
  if (socket && attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return socket;
  if (errno == ENOENT || errno == ECONNREFUSED) return Fd{};
  return path_failure("use the socket", root / control_path);
}

// If the other side has gone, nobody is left to tell.
void send_message(const Fd& socket, const Json& message) {
  const std::string text = pretty_json(message);
  ::send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool has_message(const Fd& socket, int timeout_milliseconds) {
  pollfd watched{.fd = socket.get(), .events = POLLIN};
  return ::poll(&watched, 1, timeout_milliseconds) > 0;
}

// Empty if the other side has gone.
std::string receive_message(const Fd& socket) {
  std::string text(128 * kib, '\0');
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(0, ::recv(socket.get(), text.data(), text.size(), 0))));
  return text;
}

}  // namespace

Result<std::optional<ControlAnswer>> ask_service(const Root& root, const ControlRequest& request,
                                                 const std::stop_token& stop) {
  if (!path_exists(root / run_directory)) return std::nullopt;
  const Fd socket = TRY(control_socket(root, ::connect));
  if (!socket) return std::nullopt;
  Json message{{"command", request_names.at(static_cast<std::size_t>(request.kind))}};
  if (request.generation) message["generation"] = *request.generation;
  if (request.ignores_quorum) message["ignore-quorum"] = true;
  send_message(socket, message);
  while (!has_message(socket, /*timeout_milliseconds=*/200)) {
    if (stop.stop_requested()) return fail("interrupted", "the service continues; `podstage status` shows the outcome");
  }
  const std::string answer = receive_message(socket);
  if (answer.empty()) return fail("the service ended before it had finished", "see `journalctl -t podstage`");
  return decode_json(answer, "the service's answer", [](const Json& json) -> Result<std::optional<ControlAnswer>> {
    if (json.contains("error")) return fail(json["error"].get<Error>());
    return ControlAnswer{json.at("outcome"), json.value("changed", true)};
  });
}

bool service_listens(const Root& root) {
  const auto socket = control_socket(root, ::connect);
  return socket && *socket;
}

Result<std::unique_ptr<ControlSocket>> ControlSocket::listen(EventLoop& loop, const Root& root, OnRequest on_request) {
  const fs::path path = root.entry(control_path);
  TRY(remove_path(path));
  Fd socket = TRY(control_socket(root, ::bind));
  if (::chmod(path.c_str(), 0600) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    return path_failure("listen on", path);
  }
  return std::make_unique<ControlSocket>(loop, path, std::move(socket), std::move(on_request));
}

ControlSocket::ControlSocket(EventLoop& loop, fs::path path, Fd socket, OnRequest on_request)
    : loop_(loop),
      path_(std::move(path)),
      socket_(std::move(socket)),
      on_request_(std::move(on_request)),
      watch_(loop, socket_.get(), [this] { accept(); }) {}

ControlSocket::~ControlSocket() { ::unlink(path_.c_str()); }

void ControlSocket::accept() {
  const auto client = std::make_shared<Fd>(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (*client) silent_clients_.try_emplace(client->get(), loop_, client->get(), [this, client] { receive(client); });
}

void ControlSocket::receive(const std::shared_ptr<Fd>& client) {
  silent_clients_.erase(client->get());
  const Reply reply = [client](const Result<ControlAnswer>& outcome) {
    send_message(*client, outcome ? Json{{"outcome", outcome->summary}, {"changed", outcome->changed}}
                                  : Json{{"error", outcome.error()}});
  };
  const auto request =
      decode_json(receive_message(*client), "the request", [](const Json& json) -> Result<ControlRequest> {
        ControlRequest read{.ignores_quorum = json.value("ignore-quorum", false)};
        const auto name = std::ranges::find(request_names, json.at("command").get<std::string>());
        if (name == request_names.end()) return fail("the running service does not know this command", "restart it");
        read.kind = static_cast<ControlRequest::Kind>(name - request_names.begin());
        if (json.contains("generation")) read.generation = json["generation"].get<int>();
        return read;
      });
  request ? on_request_(*request, reply) : reply(fail(request.error()));
}

}  // namespace podstage
