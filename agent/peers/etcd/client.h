#pragma once

#include <memory>

#include "base/net/http.h"
#include "peers/etcd/member.h"

namespace podstage {

struct EtcdEntry {
  std::string key;
  std::string value;
  std::int64_t revision = 0;  // Of its last change; 0 means that the key does not exist.
  std::uint64_t lease = 0;    // For a write: the key ends with this lease.
};

struct EtcdStatus {
  MemberId id = 0;
  MemberId leader = 0;  // 0 if it knows none.
  bool is_learner = false;
  std::string version;
  std::uint64_t size = 0;
  std::uint64_t size_in_use = 0;
  std::uint64_t applied = 0;  // The index in its log.
  Strings faults;
  bool lacks_space = false;  // Its own alarm NOSPACE, which only its size can explain.
};

// Calls to one member. A learner answers only status(). For any thread.
class EtcdClient {
 public:
  using Stop = std::stop_token;
  using Sink = std::function<Result<>(std::string_view)>;
  // An answer that a majority stands behind, or what this member alone knows.
  enum class View { agreed, own };

  virtual ~EtcdClient() = default;

  [[nodiscard]] virtual Result<std::vector<EtcdEntry>> list(const std::string& prefix, const Stop& stop) = 0;
  // Fails if somebody has changed the key since `entry.revision`.
  [[nodiscard]] virtual Result<> replace(const EtcdEntry& entry, const Stop& stop) = 0;

  [[nodiscard]] virtual Result<std::uint64_t> grant_lease(std::chrono::seconds lifetime, const Stop& stop) = 0;
  [[nodiscard]] virtual Result<> renew_lease(std::uint64_t lease, const Stop& stop) = 0;
  [[nodiscard]] virtual Result<> revoke_lease(std::uint64_t lease, const Stop& stop) = 0;

  [[nodiscard]] virtual Result<EtcdMembers> members(View view, const Stop& stop) = 0;
  // Returns all members, with the new one.
  [[nodiscard]] virtual Result<EtcdMembers> add_learner(const std::string& peer_url, const Stop& stop) = 0;
  [[nodiscard]] virtual Result<> promote_member(MemberId id, const Stop& stop) = 0;
  [[nodiscard]] virtual Result<> remove_member(MemberId id, const Stop& stop) = 0;
  [[nodiscard]] virtual Result<> move_member(MemberId id, const std::string& peer_url, const Stop& stop) = 0;

  [[nodiscard]] virtual Result<EtcdStatus> status(const Stop& stop) = 0;
  // Only the leader can.
  [[nodiscard]] virtual Result<> hand_leadership_to(MemberId id, const Stop& stop) = 0;
  [[nodiscard]] virtual Result<> defragment(const Stop& stop) = 0;
  [[nodiscard]] virtual Result<> clear_space_alarm(MemberId id, const Stop& stop) = 0;
  // The database, and then its SHA-256.
  [[nodiscard]] virtual Result<> snapshot(const Sink& sink, const Stop& stop) = 0;
};

// The boundary to etcd.
class EtcdDialer {
 public:
  virtual ~EtcdDialer() = default;
  // It connects at the first call, and again after a connection has failed.
  [[nodiscard]] virtual std::unique_ptr<EtcdClient> dial(const std::string& url, const HttpTls& tls) = 0;
};

[[nodiscard]] EtcdDialer& grpc_etcd();

}  // namespace podstage
