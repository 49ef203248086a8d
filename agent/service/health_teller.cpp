#include "service/health_teller.h"

#include "reconcile/apply/fault.h"

namespace podstage {
namespace {

// After "ready", the Node waits for its CNI, and a worker may have started before its server.
constexpr std::chrono::seconds time_to_join{40};

bool has_died(const Health& before, const Health& now) {
  if (!before.container || !now.container) return now.unit.restarts > before.unit.restarts;
  return now.container->pod_uid == before.container->pod_uid && now.container->id != before.container->id;
}

Notice failure_notice(const std::string& component, const Error& error, const Strings& last_lines) {
  return {Notice::Level::warning, event::pod_unhealthy, with_last_lines(error, last_lines), {.component = component}};
}

}  // namespace

Notices HealthTeller::take(const NodeHealth& health, SteadyClock::time_point now, const LastLines& last_lines) {
  std::erase_if(records_, [&](const auto& record) { return health.find(record.first) == nullptr; });
  Notices notices;
  for (const Condition& condition : health.conditions) {
    Record& record = records_.try_emplace(condition.name, Record{.since = now}).first->second;
    if (condition.state == Condition::State::unknown) continue;
    const auto notice =
        condition.healthy() ? take_healthy(record, condition, now, last_lines) : take_unhealthy(record, condition, now);
    if (notice) notices.push_back(*notice);
  }
  return notices;
}

std::optional<Notice> HealthTeller::take_healthy(Record& record, const Condition& condition,
                                                 SteadyClock::time_point now, const LastLines& last_lines) {
  using enum Record::Phase;
  const std::optional<Condition> before = std::exchange(record.last, condition);
  const bool died = before && has_died(before->health, condition.health);
  if (record.phase == down || (record.phase == recovering && died)) {
    record.phase = recovering;
  } else if (record.phase == recovering) {
    record.phase = fine;
    const std::string text =
        fmt::format("{} is healthy again after {}", condition.name, format_duration(now - record.since));
    return Notice{Notice::Level::info, event::pod_healthy, {.problem = text}, {.component = condition.name}};
  } else if (died) {
    record = {recovering, now, condition};
    return failure_notice(condition.name,
                          {.problem = fmt::format("{} has exited, and was started again", condition.name),
                           .remedy = "if that happens again, correct what its last lines name"},
                          last_lines(*before));
  } else {
    record.phase = fine;
  }
  return std::nullopt;
}

std::optional<Notice> HealthTeller::take_unhealthy(Record& record, const Condition& condition,
                                                   SteadyClock::time_point now) {
  using enum Record::Phase;
  if (record.phase == recovering) record.phase = down;
  // The warning about the cause says it all, unless a program has failed too.
  const bool is_effect = !condition.cause.empty() && condition.kind == Condition::Kind::cluster;
  const bool is_joining =
      record.phase == unproven && condition.kind == Condition::Kind::cluster && now - record.since < time_to_join;
  if (record.phase == down || is_effect || is_joining) return std::nullopt;
  if (record.phase != doubted) record.since = now;
  // One bad answer may be a busy moment. An exit is not.
  record.phase = record.phase == doubted || condition.health.phase == Health::Phase::exited ? down : doubted;
  if (record.phase == doubted) return std::nullopt;
  return failure_notice(condition.name, condition.finding, condition.last_lines);
}

void HealthTeller::forget_instances() {
  for (auto& [name, record] : records_) record.last.reset();
}

bool HealthTeller::is_in_doubt() const {
  return std::ranges::any_of(records_, [](const auto& record) { return record.second.phase != Record::Phase::fine; });
}

}  // namespace podstage
