#include "members/turn.h"

#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/lock.h"

namespace podstage {
namespace {

const std::string turn_key = "podstage/turn";
const fs::path wait_note = run_directory / "waiting.json";
constexpr std::chrono::seconds turn_lifetime{30};

}  // namespace

Result<std::unique_ptr<Turn>> Turn::take(const EtcdAccess& access, const Quorum& quorum, const std::string& node,
                                         const std::function<Result<>()>& check_others, const std::stop_token& stop) {
  if (const auto held = TRY(quorum.client->list(turn_key, stop)); !held.empty()) {
    return fail(ErrorKind::refused, fmt::format("it is the turn of {}", held.front().value));
  }
  TRY(check_others());
  auto turn = std::make_unique<Turn>(access, quorum, TRY(quorum.client->grant_lease(turn_lifetime, stop)));
  TRY(quorum.client->replace({.key = turn_key, .value = node, .lease = turn->lease_}, stop));
  TRY(check_others());  // Another server may have had a whole turn since the first look.
  return turn;
}

Turn::Turn(const EtcdAccess& access, const Quorum& quorum, std::uint64_t lease)
    : lease_(lease), clients_{quorum.client} {
  for (const EtcdMember& member : quorum.members) {
    if (!member.is_learner) clients_.push_back(access.of(member));
  }
  renewal_ = std::jthread([this](const std::stop_token& stop) {
    while (pause_for(turn_lifetime / 10, stop))
      ask_any([&](EtcdClient& etcd) { return etcd.renew_lease(lease_, stop); });
  });
}

Turn::~Turn() {
  renewal_ = {};
  // Without a quorum each call would run out of time, and the lease ends by itself.
  const Stopwatch spent;
  ask_any([&](EtcdClient& etcd) {
    return spent.elapsed() > std::chrono::seconds(1) ? Result<>{} : etcd.revoke_lease(lease_, {});
  });
}

void Turn::ask_any(const std::function<Result<>(EtcdClient&)>& call) {
  const auto willing = std::ranges::find_if(clients_, [&](const auto& client) { return call(*client).has_value(); });
  std::ranges::rotate(clients_, willing);
}

Result<> note_wait_for_turn(const Root& root, const std::optional<Error>& reason) {
  if (!reason) return remove_path(root / wait_note);
  return write_file(root / wait_note, pretty_json({{"process", ::getpid()}, {"reason", *reason}}));
}

std::optional<Error> wait_for_turn(const Root& root) {
  const auto read = [](const Json& json) -> Result<std::optional<Error>> {
    if (!path_exists(fmt::format("/proc/{}", json.at("process").get<int>()))) return std::nullopt;
    return json.at("reason").get<Error>();
  };
  return decode_json(read_file(root / wait_note).value_or(""), {}, read).value_or(std::nullopt);
}

}  // namespace podstage
