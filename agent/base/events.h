#pragma once

#include <string_view>

// The journal's MESSAGE_IDs. They are a public interface, and systemd/podstage.catalog explains each.
namespace podstage::event {

struct Id {
  std::string_view hex;
};

inline constexpr Id none{};
inline constexpr Id config_invalid{"ad619dd7dbe4401a8d2b7ee113222bf4"};
inline constexpr Id config_warning{"ca40d887281e4de5b48e4a811389215f"};
inline constexpr Id config_pending{"62092e719d494dc7905fdd5135aa9c28"};
inline constexpr Id node_refused{"edb6fdf00a614d2490be251e5af72086"};
inline constexpr Id waiting{"fd3e6eb3924a4f4fa76767bef18ec95a"};
inline constexpr Id runtime_unpacked{"17353ceb346548d5bf9e381f489015b3"};
inline constexpr Id runtime_failed{"3344111846b34e98a7f52a993bb98bad"};
inline constexpr Id images_imported{"bf384df5a7b0442d99862a014ca0d062"};
inline constexpr Id image_failed{"b0932f5928914defbf502bd44a152e48"};
inline constexpr Id image_conflict{"b80638a1c4df4acc8c87f5f6fed94353"};
inline constexpr Id image_restored{"025a928f282d43caa22019cdaa306dcd"};
inline constexpr Id certificates_issued{"0d6040c859984181bcab85e3407831cb"};
inline constexpr Id certificate_expiring{"a7491f5a7c5b419da1eb6407b007fda2"};
inline constexpr Id joined{"5c1f0a7e93b44d6c8e27b9d4a6f3c810"};
inline constexpr Id join_failed{"e47b2d9c06a5483fb1c8357d9e0a62f4"};
inline constexpr Id request_refused{"2a96c3e8f71d4b05a4de80b5c7193f6e"};
inline constexpr Id server_unreachable{"91d04f6ab8e2473c95a17c3e0d58b2a9"};
inline constexpr Id member_changed{"7b3e5d1a90c84f62b8a4e07d2c6f19a3"};
inline constexpr Id etcd_space{"c8d27f4e1b6a45039e5f3a80d7b1c624"};
inline constexpr Id snapshot_saved{"46af90b3e2d74c18a5c7f1d08e3b6952"};
inline constexpr Id snapshot_failed{"d15c8e07a4f9432bb6e2093c7f5a48d1"};
inline constexpr Id daemon_started{"7de2c96fca684211a4466774c1693a3f"};
inline constexpr Id pod_written{"a1d5525fc4f14aaf9cc444646723d885"};
inline constexpr Id pod_healthy{"4f79eea821a244afb802837f5cf43b8e"};
inline constexpr Id pod_unhealthy{"0d94c41230074559aa89a36c174b457c"};
inline constexpr Id drift{"991f864f42d54f1ebd3d1e339f382399"};
inline constexpr Id cluster_objects_applied{"80281c9754c74461a98da3a7e07ae023"};
inline constexpr Id cluster_object_failed{"e8ade25dfeec41e4a21914f63e26fec7"};
inline constexpr Id chart_changed{"3f6a1c94d07b4e52a8e9b2d5c4071f68"};
inline constexpr Id chart_failed{"a92e7d30c5f84b16b3d84e6f1a20c957"};
inline constexpr Id generation_applied{"147340a2bbfc4607bc2aae2873436d36"};
inline constexpr Id rolled_back{"f323b8310a034184a0713059414b3122"};
inline constexpr Id node_ready{"8c22821bba964d7196db7a5525406ffb"};
inline constexpr Id pass_failed{"9b8920bb60f14c4fb844e5d6202f58cf"};

}  // namespace podstage::event
