#include "snapshots/restore.h"

#include <fcntl.h>
#include <unistd.h>

#include <sys/file.h>
#include "base/managed_file.h"
#include "images/import/space.h"
#include "node/pki/bootstrap.h"
#include "node/pki/token.h"
#include "node/pods/etcd_config.h"
#include "node/pods/side_files.h"
#include "node/preflight/rke2.h"
#include "peers/etcd/member_files.h"
#include "reconcile/state/store.h"
#include "snapshots/folder.h"
#include "snapshots/s3.h"
#include "snapshots/save.h"

namespace podstage {
namespace {

// Kubelets and controllers then drop all that they have cached.
constexpr std::uint64_t revision_bump = 1'000'000'000;
// It holds the name of the folder in which that data was made. While the two agree, the data was never in use.
const fs::path unused_marker = "member/made-in";

// A folder beside etcd's `member`, on the same file system. The user etcd may own the folder above, so this one is
// reached by its descriptor.
struct SideFolder {
  fs::path place;  // As the node sees it.
  Fd held;

  [[nodiscard]] fs::path path() const { return fmt::format("/proc/self/fd/{}", held.get()); }

  [[nodiscard]] static Result<SideFolder> make(const Root& root, const Layout& layout) {
    const fs::path etcd = TRY(root.guarded(layout.etcd()));
    TRY(make_directories(root / layout.server(), 0700));
    TRY(make_directories(etcd, 0700));
    std::string path = etcd / fmt::format("replaced-{}-XXXXXX", WallClock::to_time_t(WallClock::now()));
    if (::mkdtemp(path.data()) == nullptr) return path_failure("create", path);
    SideFolder folder{layout.etcd() / fs::path(path).filename()};
    folder.held = TRY(open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    if (stat_path(folder.path()).value().st_uid != ::geteuid())
      return fail_at({path}, "another user has replaced this folder");
    ::flock(folder.held.get(), LOCK_EX);  // Tells remove_abandoned() that it is in use.
    return folder;
  }
};

// What a restore that was killed has left. It would take the room that this one needs.
Result<> remove_abandoned(const Root& root, const Layout& layout) {
  const fs::path etcd = TRY(root.guarded(layout.etcd()));
  for (const std::string& name : TRY(list_directory(etcd))) {
    if (!name.starts_with("replaced-") || read_file(etcd / name / unused_marker) != name) continue;
    const Fd folder = TRY(open_file(etcd / name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    if (::flock(folder.get(), LOCK_EX | LOCK_NB) == 0) TRY(remove_path(etcd / name));
  }
  return {};
}

// Returns a file of this process's. One from S3 is put at `download`.
Result<fs::path> fetch_snapshot(const SnapshotSite& site, const std::string& source, const fs::path& download) {
  constexpr std::string_view file_scheme = "file://";
  constexpr std::string_view s3_scheme = "s3://";
  if (source.starts_with(file_scheme)) return site.root / source.substr(file_scheme.size());
  if (path_exists(source)) return source;
  NodeConfig config = site.config;
  auto& s3 = config.settings.snapshots.s3;
  std::string name = source;
  if (source.starts_with(s3_scheme) && s3) {
    const fs::path location = source.substr(s3_scheme.size());
    s3->bucket = *location.begin();
    s3->folder = std::string(cut(location.parent_path().native(), '/').value_or(std::pair{"", ""}).second);
    name = location.filename();
  } else if (const fs::path own = SnapshotFolder(site.root, config).path_of(source);
             is_snapshot_name(source) && path_exists(own)) {
    return own;
  } else if (!s3 || source.starts_with('/')) {
    return fail_at(
        {source}, "there is no such snapshot",
        "give a file, or a name from `podstage etcd-snapshot list`; for one in S3, give --etcd-s3 and its settings");
  }
  const auto bucket = TRY(SnapshotBucket::open({site.root, config, site.api, site.reporter, site.stop}));
  TRY(write_stream(
      download, [&](const ByteSink& sink) { return bucket->objects().download(name, sink); }, site.stop));
  return download;
}

// The cluster's keys as the snapshot has them. Empty for one of podstage 0.1, which needs this node's own.
Result<BootstrapData> keys_in(const SnapshotSite& site, const DatabaseContent& content) {
  const Settings& settings = site.config.settings;
  const Layout& layout = settings.layout;
  if (std::ranges::all_of(content.entries, [](const auto& entry) { return entry.second.empty(); })) {
    for (const fs::path& file : {layout.tls() / "server-ca.key", encryption_file(layout)}) {
      if (path_exists(site.root / file)) continue;
      return fail_at({file}, "this file is missing, and the snapshot does not hold the cluster's keys",
                     fmt::format("first restore the folders tls and cred in {}", layout.server()));
    }
    return BootstrapData{};
  }
  const Token own{.file = layout.server() / "token"};
  const std::string remedy = fmt::format(
      "give the token that the cluster had then, with --token or `token`; its servers kept it in {}", own.file);
  if (!settings.token.is_set() && !path_exists(site.root / own.file))
    return fail("the snapshot cannot be opened without its cluster's token", remedy);
  const std::string password =
      password_in_token(TRY(read_token(site.root, settings.token.is_set() ? settings.token : own)));
  if (const auto entry = content.entries.find(bootstrap_key(password)); entry != content.entries.end())
    return decrypt_bootstrap(entry->second, password);
  return fail(
      {settings.origin("token"), "this is not the token of the snapshot's cluster, so nothing was changed", remedy});
}

Result<bool> replaces_keys(const Root& root, const Layout& layout, const BootstrapData& keys) {
  BootstrapData present = TRY(read_bootstrap_files(root, layout));
  return std::ranges::any_of(keys, [&](const auto& file) {
    return !file.second.content.empty() && present[file.first].content != file.second.content;
  });
}

Result<Fd> stop_etcd(const Root& root, const Layout& layout, const StopNode& stop_node) {
  TRY(stop_node());
  if (!path_exists(root / etcd_database(layout))) return Fd{};
  if (Fd database = TRY(hold_database(root, layout))) return database;
  return fail_at({etcd_database(layout)}, "an etcd still runs on this database, so nothing was changed",
                 "stop it, and run this command again");
}

Result<> hand_to_etcd(const Root& root, const NodeConfig& config) {
  const Layout& layout = config.layout();
  if (const auto owner = config.etcd_owner()) TRY(give_tree(root, layout.etcd() / "member", *owner));
  TRY(remove_path(root.entry(roster_path(layout))));
  return remember_etcd_data(root, layout);
}

Strings servers_among(const EtcdMembers& members, const NodeConfig& config) {
  Strings names;
  for (const EtcdMember& member : members) {
    add_once(names, member.name.empty() ? fmt::format("the server of the member {:x}", member.id) : member.node_name());
  }
  std::erase(names, config.host.base_name);
  std::ranges::sort(names);
  return names;
}

}  // namespace

Result<Recovery> restore_snapshot(const SnapshotSite& site, const std::string& source, const StopNode& stop_node) {
  const Root& root = site.root;
  const Layout& layout = site.config.layout();
  TRY(remove_abandoned(root, layout));
  const SideFolder beside = TRY(SideFolder::make(root, layout));
  ScopeGuard discard([&] { std::ignore = remove_path(root.entry(beside.place)); });
  const fs::path member = beside.path() / "member";
  TRY(make_directories(member, 0700));
  TRY(write_file(beside.path() / unused_marker, beside.place.filename().native()));
  TRY(make_directories(member / "snap", 0700));

  const fs::path file = TRY(fetch_snapshot(site, source, member / "download"));
  if (const auto status = stat_path(file))
    TRY(require_room(root / layout.etcd(), status->st_size, "restore the snapshot"));
  const auto copy = [&](const ByteSink& sink) {
    return read_verified(unzipped(file), sink).map([](const std::string&) {});
  };
  const auto content = write_stream(member / "snap/db", copy, site.stop).and_then([&] {
    return read_database(member, bootstrap_prefix, site.stop);
  });
  if (!content) return fail({Origin{source}, content.error().problem, content.error().remedy, content.error().kind});
  TRY(remove_path(member / "download"));
  const BootstrapData keys = TRY(keys_in(site, *content));
  const std::string name(trim(etcd_member_name(site.config, TRY(gather_pod_facts(root, site.config)))));
  TRY(found_cluster(member, {.name = name, .peer_urls = {own_peer_url(site.config)}},
                    content->revision + revision_bump));
  if (TRY(replaces_keys(root, layout, keys))) TRY(write_file(member / keys_pending_marker(layout).filename(), ""));

  const Fd old_database = TRY(stop_etcd(root, layout, stop_node));
  // Or the next start would take the folder for RKE2's.
  if (const Store store(root, layout); !has_node_state(root, layout) && !TRY(store.read()).owned)
    TRY(store.write(State{}));
  TRY(ensure_file(root, {.path = etcd_name_file(layout),
                         .content = name,
                         .owner = site.config.etcd_owner(),
                         .rewrite = ManagedFile::Rewrite::never}));
  const auto roster = read_roster(root, layout);
  const fs::path etcd = TRY(root.guarded(layout.etcd()));
  const bool had_data = has_etcd_data(root, layout);
  if (::renameat2(beside.held.get(), "member", AT_FDCWD, (etcd / "member").c_str(), had_data ? RENAME_EXCHANGE : 0) !=
      0) {
    return path_failure("put in place", etcd / "member");
  }
  if (had_data) discard.dismiss();
  TRY(sync_directory(beside.path()));
  TRY(sync_directory(etcd));
  TRY(adopt_bootstrap_files(root, layout, keys));
  TRY(remove_path(root.entry(keys_pending_marker(layout))));
  TRY(remove_path(etcd / unused_marker));
  TRY(hand_to_etcd(root, site.config));
  return Recovery{had_data ? beside.place : fs::path{},
                  servers_among(roster ? roster->others() : content->members, site.config)};
}

Result<Recovery> reset_members(const Root& root, const NodeConfig& config, const StopNode& stop_node) {
  const Layout& layout = config.layout();
  if (!has_etcd_log(root, layout)) {
    return fail_at({layout.etcd()}, "this server has no etcd data that a reset could keep",
                   "reset another server, or run `podstage etcd-snapshot restore FILE`");
  }
  TRY(stop_etcd(root, layout, stop_node));
  TRY(root.guarded(layout.etcd() / "member/wal"));
  const fs::path member = TRY(root.guarded(layout.etcd() / "member"));
  const LoneLog log = TRY(log_without_others(member));
  const SideFolder beside = TRY(SideFolder::make(root, layout));
  if (::link((member / log.file).c_str(), (beside.path() / log.file.filename()).c_str()) != 0)
    return path_failure("keep", member / log.file);
  TRY(sync_directory(beside.path()));
  TRY(write_file(member / log.file, log.content, {.staging_directory = beside.path()}));
  const auto roster = read_roster(root, layout);  // etcd's database may lack the names.
  TRY(hand_to_etcd(root, config));
  return Recovery{beside.place, servers_among(roster ? roster->others() : log.dropped, config)};
}

}  // namespace podstage
