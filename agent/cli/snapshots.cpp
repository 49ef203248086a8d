#include "base/json.h"
#include "cli/load.h"
#include "log/log.h"
#include "node/etcd/data.h"
#include "node/pki/api_access.h"
#include "snapshots/folder.h"
#include "snapshots/records.h"
#include "snapshots/s3.h"
#include "snapshots/save.h"

namespace podstage {
namespace {

constexpr Option names_argument{.name = "NAME...",
                                .value_name = "NAME...",
                                .help = "As `podstage etcd-snapshot list` shows them",
                                .required = true};

// The name in the files is that of the scheduled snapshots, whose retention must not take these.
Result<std::string> prefix_of(const Invocation& invocation) {
  std::string prefix = "on-demand";
  for (const auto& [key, value] : invocation.keys) {
    if (key == "etcd-snapshot-name") prefix = value;
  }
  if (is_snapshot_name(prefix)) return prefix;
  return fail_at({"--name"}, "a file cannot have this name",
                 "write it without a slash or a leading dot; --dir names the folder");
}

template <Result<ExitStatus> (*work)(const Invocation&, const SnapshotSite&)>
Result<ExitStatus> with_site(const Invocation& given) {
  Invocation invocation = given;
  for (auto& [key, value] : invocation.keys) {
    if (key == "etcd-snapshot-dir" && invocation.root.is_host() && !value.empty()) value = fs::absolute(value);
  }
  const NodeConfig config = TRY(load_etcd_server(invocation));
  OneShotHttp http;
  const Reporter& reporter = logger();
  return work(invocation, SnapshotSite::of(invocation.root, config, http, reporter, invocation.stop));
}

// The service does it again later.
void update_records(const SnapshotSite& site) {
  if (const auto updated = update_snapshot_records(site); !updated) site.reporter.debug(describe(updated.error()));
}

Result<ExitStatus> save(const Invocation& invocation, const SnapshotSite& site) {
  const std::string prefix = TRY(prefix_of(invocation));
  if (const fs::path database = etcd_database(site.config.layout()); !path_exists(site.root / database)) {
    return fail_at({database}, "this server has no etcd database yet", "start it first");
  }
  const auto saved = save_snapshot(site, *etcd_access(grpc_etcd(), site.root, site.config).own, prefix, Pruning::none);
  update_records(site);
  fmt::print("{}\n", TRY(saved).file.name);
  TRY(in_context("the snapshot is saved on this node only", saved->upload));
  return ExitStatus::fine;
}

Result<ExitStatus> list_snapshots(const Invocation& invocation, const SnapshotSite& site) {
  const bool as_json = TRY(wants_json(invocation));
  Snapshots all = TRY(SnapshotFolder(site.root, site.config).list());
  const auto remote =
      SnapshotBucket::open(site).and_then([](const auto& bucket) { return bucket ? bucket->list() : Snapshots{}; });
  if (remote) all.insert(all.end(), remote->begin(), remote->end());
  std::ranges::stable_sort(all, {}, &Snapshot::time);
  Json list = Json::array();
  std::vector<Strings> table{{"NAME", "LOCATION", "SIZE", "CREATED"}};
  for (const Snapshot& one : all) {
    list.push_back(
        {{"name", one.name}, {"location", one.location}, {"size", one.size}, {"created", format_time(one.time)}});
    table.push_back({one.name, one.location, fmt::to_string(one.size), format_time(one.time)});
  }
  fmt::print("{}", as_json ? pretty_json(list) : format_table(table));
  return remote ? Result<ExitStatus>(ExitStatus::fine) : fail(remote.error());
}

Result<ExitStatus> tell_removed(const SnapshotSite& site, const Result<Snapshots>& removed) {
  update_records(site);
  for (const Snapshot& one : TRY(removed)) fmt::print("Deleted {}\n", one.location);
  if (removed->empty()) fmt::print("The retention keeps all snapshots of that name. --name chooses another name.\n");
  return ExitStatus::fine;
}

Result<ExitStatus> prune_old(const Invocation& invocation, const SnapshotSite& site) {
  return tell_removed(site, prune_snapshots(site, TRY(prefix_of(invocation))));
}

Result<ExitStatus> delete_named(const Invocation& invocation, const SnapshotSite& site) {
  return tell_removed(site, delete_snapshots(site, split(invocation.value(names_argument), '\0')));
}

}  // namespace

Commands snapshot_commands() {
  return {{.name = "etcd-snapshot save",
           .summary = "Take a snapshot of etcd now; --name sets the start of its name, and --dir its folder",
           .example = "--name before-migration",
           .run = with_site<save>},
          {.name = "etcd-snapshot list",
           .summary = "List the snapshots on this node and in S3",
           .example = "--json",
           .options = {json_option, output_option},
           .run = with_site<list_snapshots>},
          {.name = "etcd-snapshot ls",
           .summary = "The same as `etcd-snapshot list`",
           .example = "--json",
           .options = {json_option, output_option},
           .run = with_site<list_snapshots>},
          {.name = "etcd-snapshot prune",
           .summary = "Delete the snapshots of one --name that the retention does not keep",
           .example = "--name on-demand --snapshot-retention 3",
           .run = with_site<prune_old>},
          {.name = "etcd-snapshot delete",
           .summary = "Delete snapshots, on this node and in S3",
           .example = "on-demand-server-1-1767225600",
           .options = {names_argument},
           .run = with_site<delete_named>}};
}

}  // namespace podstage
