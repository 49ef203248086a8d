#pragma once

#include <deque>
#include <map>

#include "transport/connection.h"
#include "transport/tunnel_message.h"

namespace podstage {

// Many channels over one WebSocket. The node has dialled it, and only the server opens channels.
// A channel that nobody reads is paused, and holds up no other.
class Tunnel : public std::enable_shared_from_this<Tunnel> {
 public:
  static constexpr std::size_t most_channels = 4096;
  // Unread bytes. Past these limits, which a peer that pauses never reaches, the fullest channel is closed.
  static constexpr std::size_t most_unread_in_channel = 16 * mib;
  static constexpr std::size_t most_unread = 64 * mib;

  // Gives the stream that a channel to "tcp/host:port" leads to.
  using Dialler = std::function<Task<Result<SharedStream>>(std::string target)>;

  // With a dialler, this is the node's end.
  explicit Tunnel(SharedWebSocket socket, Dialler dialler = {})
      : socket_(std::move(socket)), dialler_(std::move(dialler)) {}

  // Until it ends. Returns why.
  Task<std::string> run();
  // The node does not answer this: if its dial fails, the stream ends.
  [[nodiscard]] Result<SharedStream> open(const HostPort& target);
  void close(std::string reason);

 private:
  class Channel;
  struct Outgoing {
    std::string bytes;
    std::weak_ptr<Channel> sender;  // Of data, which waits for its turn.
  };

  [[nodiscard]] bool is_open() const { return end_.empty(); }
  [[nodiscard]] Result<> receive(std::string_view bytes);
  [[nodiscard]] Result<> accept(const TunnelMessage& connect);
  void send(const TunnelMessage& message, std::weak_ptr<Channel> sender = {});
  [[nodiscard]] std::shared_ptr<Channel> add_channel(std::int64_t number);
  [[nodiscard]] std::vector<std::shared_ptr<Channel>> all_channels() const;

  // Each keeps the tunnel alive.
  static Task<> write_all(std::shared_ptr<Tunnel> self);
  static Task<> ping(std::shared_ptr<Tunnel> self);
  static Task<> keep_time(std::shared_ptr<Tunnel> self);
  static Task<> lead_to(std::shared_ptr<Channel> channel, Dialler dialler, std::string target);

  SharedWebSocket socket_;
  Dialler dialler_;
  std::string end_;
  std::map<std::int64_t, std::weak_ptr<Channel>> channels_;
  std::int64_t last_channel_ = 1;
  std::int64_t serial_ = 0;
  std::size_t unread_ = 0;
  std::deque<Outgoing> outbox_;
  Signal has_outgoing_;
  Signal ended_;
};

}  // namespace podstage
