#pragma once

#include <functional>
#include <thread>

#include "members/quorum.h"

namespace podstage {

// The right of one server to take its etcd or its API server away for a moment. It is a key in etcd, which ends half a
// minute after its holder has died.
class Turn {
 public:
  // Fails, with the reason to wait, if another server has the turn or `check_others` fails.
  [[nodiscard]] static Result<std::unique_ptr<Turn>> take(const EtcdAccess& access, const Quorum& quorum,
                                                          const std::string& node,
                                                          const std::function<Result<>()>& check_others,
                                                          const std::stop_token& stop);
  Turn(const EtcdAccess& access, const Quorum& quorum, std::uint64_t lease);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

 private:
  // Until one has done it. The holder's own etcd may be away.
  void ask_any(const std::function<Result<>(EtcdClient&)>& call);

  std::uint64_t lease_;
  std::vector<std::shared_ptr<EtcdClient>> clients_;
  std::jthread renewal_;
};

// A pass notes there why it waits for its turn.
[[nodiscard]] Result<> note_wait_for_turn(const Root& root, const std::optional<Error>& reason);
// Empty if no pass waits.
[[nodiscard]] std::optional<Error> wait_for_turn(const Root& root);

}  // namespace podstage
