#include "transport/tunnel.h"

#include <algorithm>

namespace podstage {
namespace {

using Type = TunnelMessage::Type;

constexpr std::chrono::seconds ping_interval{5};
constexpr std::chrono::seconds longest_silence{60};
constexpr std::chrono::seconds sync_interval{60};
constexpr std::size_t pause_step = mib;
constexpr std::size_t resume_below = 256 * kib;
constexpr std::size_t cost_of_piece = 64;  // So that tiny pieces count too.
constexpr std::size_t longest_error = 100;

}  // namespace

class Tunnel::Channel final : public Stream, public std::enable_shared_from_this<Channel> {
 public:
  Channel(std::shared_ptr<Tunnel> tunnel, std::int64_t number) : tunnel_(std::move(tunnel)), number_(number) {}
  ~Channel() override { abort("EOF"); }

  Task<std::size_t> read(std::span<char> buffer) override {
    while (inbox_.empty() && state_ == State::open) co_await readable_.wait();
    std::size_t count = 0;
    while (!inbox_.empty() && count < buffer.size()) {
      const std::size_t taken = inbox_.front().copy(buffer.data() + count, buffer.size() - count, offset_);
      count += taken;
      offset_ += taken;
      if (offset_ < inbox_.front().size()) break;
      forget(std::exchange(offset_, 0) + cost_of_piece);
      inbox_.pop_front();
    }
    if (pause_above_ > pause_step && unread_ < resume_below) {
      pause_above_ = pause_step;
      tell(Type::resume);
    }
    co_return count;
  }

  Task<bool> write(std::string_view bytes) override {
    while (state_ == State::open && (is_paused_ || is_sending_)) co_await writable_.wait();
    if (state_ != State::open) co_return false;
    is_sending_ = true;
    tunnel_->send({number_, Type::data, bytes}, weak_from_this());
    co_return true;
  }

  void close() override { abort("EOF"); }

  // What has come in can still be read.
  void end(std::string_view reason) {
    tell(Type::error, reason.substr(0, longest_error));
    if (state_ == State::open) state_ = State::ended;
    readable_.notify();
    writable_.notify();
  }

  void abort(std::string_view reason) {
    if (state_ == State::closed) return;
    end(reason);
    state_ = State::closed;
    forget(unread_);
    inbox_.clear();
    tunnel_->channels_.erase(number_);
  }

  void take(std::string_view bytes) {
    if (state_ != State::open || bytes.empty()) return;
    inbox_.emplace_back(bytes);
    unread_ += bytes.size() + cost_of_piece;
    tunnel_->unread_ += bytes.size() + cost_of_piece;
    // Again and again, as RKE2 forgets a pause whenever it reads in the other direction.
    if (unread_ > pause_above_) {
      pause_above_ = unread_ + resume_below;
      tell(Type::pause);
    }
    readable_.notify();
  }

  void set_paused(bool is_paused) {
    is_paused_ = is_paused;
    writable_.notify();
  }

  void was_sent() {
    is_sending_ = false;
    writable_.notify();
  }

  [[nodiscard]] std::int64_t number() const { return number_; }
  [[nodiscard]] std::size_t unread() const { return unread_; }
  [[nodiscard]] Duration age() const { return age_.elapsed(); }

 private:
  enum class State { open, ended, closed };

  void tell(Type type, std::string_view payload = {}) {
    if (state_ == State::open) tunnel_->send({number_, type, payload});
  }

  void forget(std::size_t count) {
    unread_ -= count;
    tunnel_->unread_ -= count;
  }

  std::shared_ptr<Tunnel> tunnel_;
  std::int64_t number_;
  Stopwatch age_;
  State state_ = State::open;
  std::deque<std::string> inbox_;
  std::size_t offset_ = 0;  // In its first piece.
  std::size_t unread_ = 0;
  std::size_t pause_above_ = pause_step;
  bool is_paused_ = false;  // By the other side.
  bool is_sending_ = false;
  Signal readable_;
  Signal writable_;
};

Task<std::string> Tunnel::run() {
  spawn(write_all(shared_from_this()));
  spawn(keep_time(shared_from_this()));
  if (dialler_) spawn(ping(shared_from_this()));
  while (is_open()) {
    const Result<std::string_view> bytes = co_await socket_->read();
    const Result<> taken = bytes.and_then([this](std::string_view message) { return receive(message); });
    if (!taken) close(taken.error().problem);
  }
  co_return end_;
}

Result<SharedStream> Tunnel::open(const HostPort& target) {
  if (!is_open()) return fail(ErrorKind::unreachable, "the node's tunnel has closed");
  if (channels_.size() >= most_channels) return fail(ErrorKind::refused, "the node's tunnel has too many connections");
  send({++last_channel_, Type::connect, "tcp/" + target.text()});
  return add_channel(last_channel_);
}

void Tunnel::close(std::string reason) {
  if (!is_open()) return;
  end_ = std::move(reason);
  socket_->close();
  for (const auto& channel : all_channels()) channel->end(end_);
  has_outgoing_.notify();
  ended_.notify();
}

Result<> Tunnel::receive(std::string_view bytes) {
  const TunnelMessage message = TRY(decode_tunnel_message(bytes));
  if (message.type == Type::connect) return accept(message);
  if (message.type == Type::sync) {
    std::vector<std::int64_t> alive = TRY(decode_channels(message.payload));
    std::ranges::sort(alive);
    for (const auto& channel : all_channels()) {
      // The node may not have heard of a young one yet.
      if (!std::ranges::binary_search(alive, channel->number()) && channel->age() > 2 * ping_interval)
        channel->end("EOF");
    }
    return {};
  }
  const auto found = channels_.find(message.channel);
  if (found == channels_.end()) {
    if (message.type == Type::data) send({message.channel, Type::error, "there is no such connection"});
    return {};
  }
  const std::shared_ptr<Channel> channel = found->second.lock();
  if (message.type == Type::error) channel->end("EOF");
  if (message.type == Type::pause || message.type == Type::resume) channel->set_paused(message.type == Type::pause);
  if (message.type == Type::data) channel->take(message.payload);
  if (channel->unread() > most_unread_in_channel || unread_ > most_unread) {
    std::ranges::max(all_channels(), {}, &Channel::unread)->abort("too much data has come after a pause");
  }
  return {};
}

Result<> Tunnel::accept(const TunnelMessage& connect) {
  if (!dialler_) return fail("the node has tried to open a connection");
  if (channels_.contains(connect.channel)) return fail("the server has opened a connection twice");
  if (channels_.size() >= most_channels) {
    send({connect.channel, Type::error, "this node has too many connections"});
  } else {
    spawn(lead_to(add_channel(connect.channel), dialler_, std::string(connect.payload)));
  }
  return {};
}

void Tunnel::send(const TunnelMessage& message, std::weak_ptr<Channel> sender) {
  if (!is_open()) return;
  outbox_.push_back({encode_tunnel_message(++serial_, message), std::move(sender)});
  has_outgoing_.notify();
  // Each channel has one piece of data here at most, so the rest are answers that the other side does not read.
  if (outbox_.size() > 4 * most_channels) close("the other side does not read");
}

std::shared_ptr<Tunnel::Channel> Tunnel::add_channel(std::int64_t number) {
  const auto channel = std::make_shared<Channel>(shared_from_this(), number);
  channels_[number] = channel;
  return channel;
}

std::vector<std::shared_ptr<Tunnel::Channel>> Tunnel::all_channels() const {
  std::vector<std::shared_ptr<Channel>> all;
  for (const auto& [number, weak] : channels_) {
    if (auto channel = weak.lock()) all.push_back(std::move(channel));
  }
  return all;
}

Task<> Tunnel::write_all(std::shared_ptr<Tunnel> self) {
  while (self->is_open()) {
    if (self->outbox_.empty()) {
      co_await self->has_outgoing_.wait();
      continue;
    }
    const Outgoing next = std::move(self->outbox_.front());
    self->outbox_.pop_front();
    if (const auto sender = next.sender.lock()) sender->was_sent();
    const bool is_written = co_await self->socket_->write(next.bytes);
    if (!is_written) self->close("the connection has broken");
  }
}

Task<> Tunnel::ping(std::shared_ptr<Tunnel> self) {
  while (self->is_open()) {
    co_await self->socket_->ping();
    if (self->is_open()) co_await self->ended_.wait_for(ping_interval);
  }
}

Task<> Tunnel::keep_time(std::shared_ptr<Tunnel> self) {
  for (Stopwatch since_sync; self->is_open();) {
    co_await self->ended_.wait_for(ping_interval);
    if (SteadyClock::now() - self->socket_->last_sign_of_life > longest_silence)
      self->close("the other side has been silent for a minute");
    if (!self->dialler_ || since_sync.elapsed() < sync_interval) continue;
    std::vector<std::int64_t> alive;
    for (const auto& [number, channel] : self->channels_) alive.push_back(number);
    self->send({0, Type::sync, encode_channels(alive)});
    since_sync = {};
  }
}

Task<> Tunnel::lead_to(std::shared_ptr<Channel> channel, Dialler dialler, std::string target) {
  const Result<SharedStream> stream = co_await dialler(target);
  if (!stream) co_return channel->abort(stream.error().problem);
  co_await splice(channel, *stream);
}

}  // namespace podstage
