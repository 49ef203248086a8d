#pragma once

#include "base/result.h"

// One WebSocket message of RKE2's tunnel.
namespace podstage {

inline constexpr const char* tunnel_path = "/v1-rke2/connect";

struct TunnelMessage {
  // Others exist, and are ignored.
  enum class Type : std::int64_t { data = 1, connect = 2, error = 3, pause = 6, resume = 7, sync = 8 };
  std::int64_t channel = 0;
  Type type = Type::data;
  std::string_view payload;

  bool operator==(const TunnelMessage&) const = default;
};

// `serial` counts a sender's messages, and no receiver reads it.
[[nodiscard]] std::string encode_tunnel_message(std::int64_t serial, const TunnelMessage& message);
// The payload points into `bytes`.
[[nodiscard]] Result<TunnelMessage> decode_tunnel_message(std::string_view bytes);

// The payload of `sync`: the channels that a node still has.
[[nodiscard]] std::string encode_channels(const std::vector<std::int64_t>& channels);
[[nodiscard]] Result<std::vector<std::int64_t>> decode_channels(std::string_view payload);

}  // namespace podstage
