#include "transport/tunnel_message.h"

#include <endian.h>

#include <cstring>

namespace podstage {
namespace {

constexpr std::int64_t unused_deadline = 15000;

bool has_deadline(TunnelMessage::Type type) {
  return type == TunnelMessage::Type::data || type == TunnelMessage::Type::connect;
}

// Go's signed varint: the sign in the lowest bit, then seven bits a byte.
void append_varint(std::string& bytes, std::int64_t value) {
  std::uint64_t rest = static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63);
  for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
  bytes += static_cast<char>(rest);
}

Result<std::int64_t> take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
    if (byte < 0x80) return static_cast<std::int64_t>(value >> 1 ^ -(value & 1));
  }
  return fail("a message has a damaged header");
}

}  // namespace

std::string encode_tunnel_message(std::int64_t serial, const TunnelMessage& message) {
  std::string bytes;
  bytes.reserve(message.payload.size() + 32);
  for (const std::int64_t value : {serial, message.channel, static_cast<std::int64_t>(message.type)})
    append_varint(bytes, value);
  if (has_deadline(message.type)) append_varint(bytes, unused_deadline);
  bytes += message.payload;
  return bytes;
}

Result<TunnelMessage> decode_tunnel_message(std::string_view bytes) {
  TRY(take_varint(bytes));
  TunnelMessage message;
  message.channel = TRY(take_varint(bytes));
  message.type = static_cast<TunnelMessage::Type>(TRY(take_varint(bytes)));
  if (has_deadline(message.type)) TRY(take_varint(bytes));
  message.payload = bytes;
  return message;
}

std::string encode_channels(const std::vector<std::int64_t>& channels) {
  std::string payload;
  for (const std::int64_t channel : channels) {
    const std::uint64_t number = htole64(static_cast<std::uint64_t>(channel));
    payload.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  return payload;
}

Result<std::vector<std::int64_t>> decode_channels(std::string_view payload) {
  std::uint64_t number = 0;
  if (payload.size() % sizeof number != 0) return fail("a list of connections is damaged");
  std::vector<std::int64_t> channels;
  for (; !payload.empty(); payload.remove_prefix(sizeof number)) {
    std::memcpy(&number, payload.data(), sizeof number);
    channels.push_back(static_cast<std::int64_t>(le64toh(number)));
  }
  return channels;
}

}  // namespace podstage
