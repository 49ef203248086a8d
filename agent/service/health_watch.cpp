#include "service/health_watch.h"

#include <malloc.h>

#include "metrics/metrics.h"

namespace podstage {

HealthWatch::HealthWatch(InputSources sources, const Peers& peers, Duration interval, Reporter reporter)
    : sources_(std::move(sources)),
      peers_(peers),
      interval_(interval),
      reporter_(std::move(reporter)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void HealthWatch::fall_silent() {
  const std::scoped_lock lock(mutex_);
  order_.mode = Mode::silent;
  ++order_.passes;
}

void HealthWatch::refresh(Mode mode) {
  const std::scoped_lock lock(mutex_);
  order_.mode = mode;
  ++order_.serial;
  changed_.notify_all();
}

HealthWatch::Order HealthWatch::order() {
  const std::scoped_lock lock(mutex_);
  return order_;
}

void HealthWatch::run(const std::stop_token& stop) {
  // From the start of one look to the next: a program that hangs makes a look long.
  for (auto began = SteadyClock::now();;) {
    std::unique_lock lock(mutex_);
    const bool hurries = order_.mode == Mode::telling && teller_.is_in_doubt();
    changed_.wait_until(lock, stop, began + (hurries ? interval_ / 3 : interval_),
                        [&] { return order_.serial != followed_.serial; });
    if (stop.stop_requested()) return;
    began = SteadyClock::now();
    const Order next = order_;
    lock.unlock();
    const Result<> looked = catching([&] { return look(next, stop); });
    if (!looked && !stop.stop_requested()) {
      reporter_.notice(
          {Notice::Level::warning, event::pass_failed, looked.error(), {}, Notice::Repeat::once_per_request});
    }
    ::malloc_trim(0);
  }
}

Result<> HealthWatch::look(const Order& order, const std::stop_token& stop) {
  const Order before = std::exchange(followed_, order);
  if (order.passes != before.passes) teller_.forget_instances();
  if (order.serial != before.serial || order.mode == Mode::silent) subject_.reset();
  if (!subject_) {
    const StoredState stored = TRY(Store::last_used(sources_.root).read());
    subject_ = subject_of(stored, stored.newest() != nullptr ? NodeConfig{} : TRY(gather_inputs(sources_)).config);
  }
  if (address_ != subject_->config.settings.metrics_address) server_.reset();
  address_ = subject_->config.settings.metrics_address;
  const bool tells = order.mode == Mode::telling && peers_.systemd != nullptr;
  if (!tells && !address_) return {};

  const NodeHealth health = check_health(peers_, sources_.root, *subject_, stop);
  if (stop.stop_requested()) return interrupted();
  if (tells && this->order().passes == order.passes) {
    const auto last_lines = [&](const Condition& each) {
      return last_lines_of(peers_, sources_.root, *subject_, each);
    };
    for (const Notice& notice : teller_.take(health, peers_.clock.now(), last_lines)) reporter_.notice(notice);
    reporter_.progress({health.state() == Condition::State::healthy ? "" : health.summary()});
  }
  return address_ ? serve_metrics(health, stop) : Result<>{};
}

Result<> HealthWatch::serve_metrics(const NodeHealth& health, const std::stop_token& stop) {
  std::string text = metrics_text(peers_, sources_, TRY(gather_inputs(sources_)), health, stop);
  if (server_) {
    server_->publish(std::move(text));
    return {};
  }
  server_ = TRY(MetricsServer::listen(*address_, std::move(text)).map_error([&](const Error& error) {
    return Error{subject_->config.settings.origin("podstage-metrics-address"), error.problem,
                 "name an address of this host and a free port; podstage keeps trying this one"};
  }));
  return {};
}

}  // namespace podstage
