#include "metrics/server.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <cstring>
#include <list>

#include "base/files.h"

namespace podstage {
namespace {

constexpr std::size_t most_clients = 64;
constexpr std::size_t largest_request = 8 * kib;
constexpr std::chrono::seconds client_time{10};

Result<Fd> listening_socket(const SocketAddress& place) {
  sockaddr_in6 ipv6{.sin6_family = AF_INET6, .sin6_port = htons(place.port)};
  sockaddr_in ipv4{.sin_family = AF_INET, .sin_port = htons(place.port)};
  std::memcpy(&ipv6.sin6_addr, place.address.bytes.data(), sizeof ipv6.sin6_addr);
  std::memcpy(&ipv4.sin_addr, place.address.bytes.data(), sizeof ipv4.sin_addr);
  const bool is_ipv6 = place.address.ipv6;
  Fd socket{::socket(is_ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  const int on = 1;
  if (socket && ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
      ::bind(socket.get(), is_ipv6 ? reinterpret_cast<sockaddr*>(&ipv6) : reinterpret_cast<sockaddr*>(&ipv4),
             is_ipv6 ? sizeof ipv6 : sizeof ipv4) == 0 &&
      ::listen(socket.get(), SOMAXCONN) == 0) {
    return socket;
  }
  return path_failure("serve metrics on", place.text());
}

std::string http_answer(std::string_view status, std::string_view body, bool with_body = true) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\n"
      "Connection: close\r\n\r\n{}",
      status, body.size(), with_body ? body : "");
}

}  // namespace

Result<std::unique_ptr<MetricsServer>> MetricsServer::listen(const SocketAddress& address, std::string text) {
  return std::make_unique<MetricsServer>(TRY(listening_socket(address)), std::move(text));
}

MetricsServer::MetricsServer(Fd socket, std::string text)
    : socket_(std::move(socket)), text_(std::move(text)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void MetricsServer::publish(std::string text) {
  const std::scoped_lock lock(mutex_);
  text_ = std::move(text);
}

void MetricsServer::run(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { ::shutdown(socket_.get(), SHUT_RDWR); });
  for (std::list<Client> clients; !stop.stop_requested();) {
    std::vector<pollfd> watched{{.fd = socket_.get(), .events = POLLIN}};
    for (const Client& client : clients) {
      watched.push_back(
          {.fd = client.socket.get(), .events = static_cast<short>(client.unsent.empty() ? POLLIN : POLLOUT)});
    }
    ::poll(watched.data(), watched.size(), clients.empty() ? -1 : 1000);
    if (Fd socket{::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
      // The oldest makes room, so connections that say nothing cannot keep Prometheus out.
      if (clients.size() == most_clients) clients.pop_front();
      clients.push_back({std::move(socket), SteadyClock::now() + client_time});
    } else if (errno != EAGAIN) {
      std::ignore = pause_for(std::chrono::milliseconds(100), stop);  // Such as a lack of descriptors.
    }
    clients.remove_if([this](Client& client) { return SteadyClock::now() > client.deadline || !serve(client); });
  }
}

bool MetricsServer::serve(Client& client) {
  if (client.unsent.empty()) {
    std::array<char, largest_request> buffer;
    const ssize_t count = ::recv(client.socket.get(), buffer.data(), buffer.size(), 0);
    if (count <= 0) return count < 0 && errno == EAGAIN;
    client.request.append(buffer.data(), static_cast<std::size_t>(count));
    client.unsent = answer_to(client.request);
    if (client.unsent.empty()) return true;
  }
  const ssize_t count = ::send(client.socket.get(), client.unsent.data(), client.unsent.size(), MSG_NOSIGNAL);
  if (count < 0) return errno == EAGAIN;
  return !client.unsent.erase(0, static_cast<std::size_t>(count)).empty();
}

// Empty while the request is not whole.
std::string MetricsServer::answer_to(std::string_view request) {
  if (request.size() > largest_request)
    return http_answer("431 Request Header Fields Too Large", "The request is too long.\n");
  if (!contains(request, "\r\n\r\n") && !contains(request, "\n\n")) return {};
  const Strings words = split(request.substr(0, request.find_first_of("\r\n")), ' ');
  if (words.size() != 3 || !words[2].starts_with("HTTP/1."))
    return http_answer("400 Bad Request", "This port speaks HTTP.\n");
  const bool is_get = words[0] == "GET";
  if (!is_get && words[0] != "HEAD") return http_answer("405 Method Not Allowed\r\nAllow: GET, HEAD", "Use GET.\n");
  if (split(words[1], '?').front() != "/metrics")
    return http_answer("404 Not Found", "The path is /metrics.\n", is_get);
  const std::scoped_lock lock(mutex_);
  return http_answer("200 OK", text_, is_get);
}

}  // namespace podstage
