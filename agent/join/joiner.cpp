#include "join/joiner.h"

#include "base/crypto.h"
#include "base/json.h"
#include "join/cluster_config.h"
#include "node/etcd/data.h"
#include "reconcile/health/links.h"
#include "reconcile/state/store.h"

namespace podstage {
namespace {

auto what_a_join_reads(const NodeConfig& config) {
  const Settings& settings = config.settings;
  return std::tuple{settings.server.value_or(ServerUrl{}).text,
                    settings.token.text,
                    settings.token.file,
                    settings.layout.data_dir,
                    config.host.node_name,
                    config.certified_addresses(),
                    config.is_server() ? encode_cluster_config(config) : ""};
}

// Up to a quarter longer, so that workers that start together do not stay together.
Duration with_jitter(Duration pause) {
  return pause + pause * static_cast<std::uint8_t>(random_bytes(1).front()) / 1024;
}

}  // namespace

Joiner::Joiner(Root root, const Peers& peers, Reporter reporter, OnAttempt on_attempt)
    : root_(std::move(root)), peers_(peers), reporter_(std::move(reporter)), on_attempt_(std::move(on_attempt)) {}

void Joiner::change(const std::function<void()>& edit) {
  const std::scoped_lock lock(mutex_);
  edit();
  pause_.request_stop();
  if (order_.config && !thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

void Joiner::follow(const NodeConfig& config) {
  change([&] {
    const bool has_work = config.can_join() || config.runs(Component::etcd);
    const bool is_same = has_work && order_.config && what_a_join_reads(*order_.config) == what_a_join_reads(config);
    order_ = {has_work ? std::optional{config} : std::nullopt, order_.must_ask || !is_same};
    if (!is_same) attempt_.request_stop();
  });
}

void Joiner::refresh() {
  change([&] { order_.must_ask = true; });
}

void Joiner::wake() {
  change([] {});
}

void Joiner::work(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    const Order order = order_;
    order_.must_ask = false;
    std::stop_source attempting = attempt_ = {};
    std::stop_source pausing = pause_ = {};
    lock.unlock();
    const std::stop_callback on_stop(stop, [&] {
      attempting.request_stop();
      pausing.request_stop();
    });
    std::ignore = pause_for(attempt(order, attempting.get_token()), pausing.get_token());
  }
  record(JoinChange::nothing);
}

Duration Joiner::attempt(const Order& order, const std::stop_token& stop) {
  using namespace std::chrono_literals;
  if (!order.config) {
    record(JoinChange::nothing);
    return 24h;
  }
  const NodeConfig& config = *order.config;
  // A name with a new node id is this node's only once the pass has saved that id.
  if (const auto& id = config.host.node_id_file; id && read_file(root_ / id->path) != id->content) return 100ms;
  const bool is_server = config.is_server();
  if (is_server && (!config.joins_etcd() || has_etcd_data(root_, config.layout()))) {
    comparison_is_due_ |= order.must_ask || failing_;
    return comparison_is_due_ ? compare_settings(config, stop) : 24h;
  }
  // Until a pass has accepted this node, etcd must not wait for it, and the cluster's keys would look like RKE2's
  // files.
  if (is_server && !Store(root_, config.layout()).read().value_or(StoredState{}).owned) return 200ms;
  if (const auto now = WallClock::now();
      !is_server && !order.must_ask && !failing_ && next_join(root_, config, now) > now)
    return 1h;

  const Result<JoinChange> outcome = catching([&] {
    return is_server ? join_as_server(peers_.endpoints, root_, config, peers_.etcd, reporter_, stop)
                     : join_cluster(peers_.endpoints, root_, config, reporter_, stop);
  });
  if (stop.stop_requested()) return {};
  record(outcome);
  on_attempt_(outcome);
  if (outcome) return is_server ? Duration(5s) : 1h;
  // A node that runs already can wait longer.
  return with_jitter(std::clamp<Duration>(failing_->time.elapsed() / 10, 500ms, config.has_relays() ? 60s : 10s));
}

// Other servers that are down are no news here.
Duration Joiner::compare_settings(const NodeConfig& server, const std::stop_token& stop) {
  const Result<> compared = catching([&] { return compare_with_other_servers(peers_.endpoints, root_, server, stop); });
  if (stop.stop_requested()) return {};
  const bool differs = !compared && compared.error().kind == ErrorKind::invalid;
  const Result<JoinChange> outcome = differs ? Result<JoinChange>(fail(compared.error())) : JoinChange::nothing;
  if (differs || failing_) on_attempt_(outcome);
  record(outcome);
  comparison_is_due_ = !compared;
  return std::chrono::seconds(30);
}

void Joiner::record(const Result<JoinChange>& outcome) {
  if (outcome) {
    if (std::exchange(failing_, std::nullopt)) std::ignore = remove_path(root_ / join_failure_path());
    return;
  }
  if (!failing_) failing_.emplace();
  std::ignore = ensure_file(root_, {join_failure_path(), pretty_json(outcome.error())});
  if (failing_->told.insert(outcome.error().problem).second) reporter_.warning(event::join_failed, outcome.error());
}

}  // namespace podstage
