#include "snapshots/standing.h"

#include "base/json.h"
#include "base/managed_file.h"
#include "snapshots/folder.h"

namespace podstage {
namespace {

fs::path failure_path(const Layout& layout) { return layout.state() / "snapshot-failure.json"; }
fs::path last_run_path(const Layout& layout) { return layout.state() / "snapshot-schedule"; }

// etcd's database is made of whole pages, so any other size shows a file that was cut off.
bool looks_whole(const Snapshot& snapshot) {
  return time_in_name(snapshot.name) &&
         (snapshot.name.ends_with(".zip") ? snapshot.size > 0 : snapshot.size % 512 == 32);
}

std::string age_text(WallClock::duration age) {
  const auto minutes =
      static_cast<std::size_t>(std::max<long>(0, std::chrono::floor<std::chrono::minutes>(age).count()));
  const std::size_t hours = minutes / 60;
  return hours >= 48 ? counted(hours / 24, "day") : hours >= 2 ? counted(hours, "hour") : counted(minutes, "minute");
}

}  // namespace

std::optional<FailedSnapshot> read_failure(const Root& root, const Layout& layout) {
  const auto read = [](const Json& json) -> Result<std::optional<FailedSnapshot>> {
    return FailedSnapshot{json.at("name"), parse_time(json.at("time")).value_or(WallClock::time_point{}),
                          json.at("upload"), json.at("error")};
  };
  return decode_json(read_file(root / failure_path(layout)).value_or(""), {}, read).value_or(std::nullopt);
}

Result<> write_failure(const Root& root, const Layout& layout, const std::optional<FailedSnapshot>& failure) {
  if (!failure) return remove_path(root / failure_path(layout));
  const Json json{{"name", failure->name},
                  {"time", format_time(failure->time)},
                  {"upload", failure->is_upload},
                  {"error", failure->error}};
  TRY(ensure_file(root, {failure_path(layout), pretty_json(json)}));
  return {};
}

std::optional<WallClock::time_point> read_last_run(const Root& root, const Layout& layout) {
  return parse_time(read_file(root / last_run_path(layout)).value_or(""));
}

Result<> write_last_run(const Root& root, const Layout& layout, WallClock::time_point time) {
  TRY(ensure_file(root, {last_run_path(layout), format_time(time)}));
  return {};
}

SnapshotStanding SnapshotStanding::of(const Root& root, const NodeConfig& config, WallClock::time_point now) {
  SnapshotStanding standing;
  for (const Snapshot& snapshot : SnapshotFolder(root, config).list().value_or(Snapshots{})) {
    if (looks_whole(snapshot)) standing.last_good = snapshot;
  }
  const auto& last = standing.last_good;
  const auto& schedule = config.settings.snapshots.schedule;
  standing.summary = last       ? fmt::format("{}, {} old", last->name, age_text(now - last->time))
                     : schedule ? "none yet"
                                : "none, and etcd-disable-snapshots is set";
  if (const auto failure = read_failure(root, config.layout())) {
    standing.failure = failure->error;
    standing.failure->problem =
        fmt::format("the {} at {} has failed: {}", failure->is_upload ? "upload of the snapshot" : "snapshot",
                    format_time(failure->time), failure->error.problem);
  }
  const auto since = last ? last->time : read_last_run(root, config.layout());
  if (schedule && since && now > schedule->next_after(schedule->next_after(*since)) + std::chrono::minutes(5)) {
    standing.overdue = {.problem = fmt::format("no snapshot was saved for {}, although the schedule asks for one",
                                               age_text(now - *since)),
                        .remedy = "check that the service runs; `podstage etcd-snapshot save` takes one now"};
  }
  return standing;
}

}  // namespace podstage
