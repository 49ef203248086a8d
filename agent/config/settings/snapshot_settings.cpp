#include "config/settings/snapshot_settings.h"

#include "config/settings/keys.h"
#include "config/settings/quantities.h"
#include "config/settings/value_reader.h"

namespace podstage {
namespace {

// RKE2 would silently take no snapshots at all.
Schedule read_schedule(ValueReader& reader) {
  constexpr std::string_view key = "etcd-snapshot-schedule-cron";
  const auto schedule = Schedule::parse(reader.text(key));
  if (schedule) return *schedule;
  reader.report(Severity::warning, key,
                fmt::format("{:?} is not a schedule, so a snapshot is taken every 12 hours: {}", reader.text(key),
                            schedule.error().problem),
                "write the minute, hour, day, month and weekday in quotes, such as \"0 */6 * * *\"; or \"@every 6h\"");
  return Schedule::parse(find_key(key)->fallback).value();
}

S3Settings read_s3(ValueReader& reader) {
  S3Settings s3 = S3Settings::read([&](const std::string& key) {
    return reader.text(key == "etcd-s3-retention" && !reader.is_set(key) ? "etcd-snapshot-retention" : key);
  });
  s3.config_secret = reader.text("etcd-s3-config-secret");
  for (const Key& key : all_keys()) {
    const bool is_in_secret =
        key.name.starts_with("etcd-s3-") && key.name != "etcd-s3-config-secret" && key.name != "etcd-s3-retention";
    if (s3.config_secret.empty() || !is_in_secret ||
        has_item(Strings{"", "false", std::string(key.fallback)}, reader.text(key.name)))
      continue;
    reader.report(Severity::warning, "etcd-s3-config-secret",
                  fmt::format("the Secret is not read, because {} is set too", key.name),
                  "put all S3 settings in the Secret, or none");
    s3.config_secret.clear();
  }
  if (s3.bucket.empty() && s3.config_secret.empty()) {
    reader.report(Severity::warning, "etcd-s3", "no bucket is named, so each upload fails",
                  "set etcd-s3-bucket, or etcd-s3-config-secret");
  }
  return s3;
}

}  // namespace

S3Settings S3Settings::read(const std::function<std::string(const std::string&)>& text_of) {
  const auto text = [&](const std::string& key) { return text_of("etcd-s3-" + key); };
  const auto flag = [&](const std::string& key) { return parse_go_bool(text(key)).value_or(false); };
  const std::string lookup = to_lower(text("bucket-lookup-type"));
  Strings folders = split(text("folder"), '/');
  std::erase(folders, "");
  S3Settings s3{.endpoint = text("endpoint"),
                .endpoint_ca = text("endpoint-ca"),
                .skip_verify = flag("skip-ssl-verify"),
                .insecure = flag("insecure"),
                .proxy = text("proxy"),
                .bucket = text("bucket"),
                .lookup = lookup == "dns"    ? Lookup::dns
                          : lookup == "path" ? Lookup::path
                                             : Lookup::automatic,
                .region = text("region"),
                .folder = join(folders, "/"),
                .access_key = text("access-key"),
                .secret_key = text("secret-key"),
                .session_token = text("session-token"),
                .timeout = parse_go_duration(text("timeout")).value_or(Duration{}),
                .retention = parse_integer<int>(text("retention")).value_or(0)};
  if (s3.timeout <= Duration{}) s3.timeout = std::chrono::minutes(5);
  // A URL can only mean its host.
  if (const std::size_t scheme = s3.endpoint.find("://"); scheme != std::string::npos) {
    s3.insecure |= s3.endpoint.starts_with("http:");
    s3.endpoint.erase(0, scheme + 3);
  }
  if (s3.endpoint.ends_with('/')) s3.endpoint.pop_back();
  return s3;
}

void read_snapshots(ValueReader& reader, Settings& settings) {
  SnapshotSettings& snapshots = settings.snapshots;
  if (!reader.flag("etcd-disable-snapshots")) snapshots.schedule = read_schedule(reader);
  const std::string folder = reader.is_set("etcd-snapshot-dir") ? reader.text("etcd-snapshot-dir") : "";
  snapshots.folder =
      folder.empty() ? settings.layout.snapshots() : (fs::path("/") / folder / "").lexically_normal().parent_path();
  snapshots.name = reader.text("etcd-snapshot-name");
  if (!is_snapshot_name(snapshots.name)) {
    reader.report(Severity::warning, "etcd-snapshot-name", "a file cannot have this name, so etcd-snapshot is used",
                  "write it without a slash or a leading dot; etcd-snapshot-dir names the folder");
    snapshots.name = find_key("etcd-snapshot-name")->fallback;
  }
  snapshots.retention = parse_integer<int>(reader.text("etcd-snapshot-retention")).value_or(0);
  snapshots.compress = reader.flag("etcd-snapshot-compress");
  snapshots.reconcile_interval =
      std::max<Duration>(parse_go_duration(reader.text("etcd-snapshot-reconcile-interval")).value_or(Duration{}),
                         std::chrono::seconds(10));
  if (reader.flag("etcd-s3")) snapshots.s3 = read_s3(reader);
  settings.cluster_reset_snapshot = reader.text("cluster-reset-restore-path");
  if (!settings.cluster_reset_snapshot.empty() && !reader.flag("cluster-reset")) {
    reader.report(Severity::warning, "cluster-reset-restore-path", "nothing is restored without cluster-reset",
                  "remove the key, and run `podstage etcd-snapshot restore FILE`");
  }
}

}  // namespace podstage
