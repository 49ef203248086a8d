#include "peers/etcd/member_files.h"

#include <endian.h>
#include <fcntl.h>

#include <cstring>

#include "base/clock.h"
#include "base/crypto.h"
#include "base/json.h"
#include "etcd.pb.h"
#include "peers/etcd/bolt.h"
#include "peers/etcd/wal.h"

namespace podstage {
namespace {

constexpr int member_change = 1;
constexpr std::size_t largest_wal_file = 256 * mib;  // etcd begins a new one after 64 MB.

std::string big_endian(std::uint64_t number) {
  number = htobe64(number);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::uint64_t leading_number(std::string_view bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
  return be64toh(number);
}

std::string hex_id(MemberId id) { return fmt::format("{:x}", id); }

std::string change_entry(raft::MemberChange::Kind kind, MemberId member, const raft::State& state,
                         const std::string& description = {}) {
  raft::MemberChange change;
  change.set_kind(kind);
  change.set_member(member);
  change.set_description(description);
  raft::Entry entry;
  entry.set_kind(member_change);
  entry.set_term(state.term());
  entry.set_index(state.committed());
  entry.set_data(change.SerializeAsString());
  return entry.SerializeAsString();
}

// The members once more, in the tree of etcd 2, which is all that a raft snapshot holds.
std::string members_tree(const EtcdMember& member) {
  const auto folder = [](const std::string& path, const Json& children) {
    return Json{{"Path", path}, {"Children", children}};
  };
  const std::string own = "/0/members/" + hex_id(member.id);
  const auto file = [&](const std::string& name, const Json& value) {
    return Json{{"Path", own + '/' + name}, {"Value", value.dump()}};
  };
  const Json files{{"raftAttributes", file("raftAttributes", {{"peerURLs", member.peer_urls}})},
                   {"attributes", file("attributes", {{"name", member.name}})}};
  const Json members = folder("/0/members", {{hex_id(member.id), folder(own, files)}});
  const Json root = folder("/", {{"0", folder("/0", {{"members", members}})}, {"1", folder("/1", Json::object())}});
  return Json{{"Root", root}, {"CurrentVersion", 2}}.dump();
}

// Without it, a member that joins later would be sent the log alone, and none of the data.
std::string raft_snapshot(const EtcdMember& member) {
  raft::Snapshot snapshot;
  snapshot.set_members(members_tree(member));
  snapshot.mutable_place()->mutable_voters()->add_ids(member.id);
  snapshot.mutable_place()->set_index(1);
  snapshot.mutable_place()->set_term(1);
  raft::SnapshotFile file;
  file.set_snapshot(snapshot.SerializeAsString());
  file.set_checksum(crc32c(0, file.snapshot()));
  return file.SerializeAsString();
}

std::string first_log(const EtcdMember& member, const std::string& description) {
  raft::Identity identity;
  identity.set_member(member.id);
  identity.set_cluster(leading_number(random_bytes(8)));  // A new one shuts the old members out.
  raft::State state;
  state.set_term(1);
  state.set_vote(member.id);
  state.set_committed(1);
  raft::SnapshotMark mark;
  mark.set_index(0);

  WalFile log;
  log.append(raft::Record::CHECKSUM, "");
  log.append(raft::Record::IDENTITY, identity.SerializeAsString());
  log.append(raft::Record::SNAPSHOT, mark.SerializeAsString());
  log.append(raft::Record::ENTRY, change_entry(raft::MemberChange::ADD, member.id, state, description));
  log.append(raft::Record::STATE, state.SerializeAsString());
  mark.set_index(1);
  mark.set_term(1);
  mark.mutable_voters()->add_ids(member.id);
  log.append(raft::Record::SNAPSHOT, mark.SerializeAsString());
  return log.bytes();
}

// What the database and then the log say of the members.
struct LogSummary {
  raft::Identity identity;
  raft::State state;
  std::uint64_t last_index = 0;
  std::uint64_t applied = 0;  // The database has all entries up to here.
  std::map<MemberId, EtcdMember> members;

  void take(const raft::Record& record) {
    if (record.kind() == raft::Record::IDENTITY) identity.ParseFromString(record.data());
    if (record.kind() == raft::Record::STATE) state.ParseFromString(record.data());
    raft::Entry entry;
    if (record.kind() != raft::Record::ENTRY || !entry.ParseFromString(record.data())) return;
    last_index = entry.index();
    raft::MemberChange change;
    if (entry.index() <= applied || entry.kind() != member_change || !change.ParseFromString(entry.data())) return;
    // A later leader may have replaced this entry, so a member that it removes is removed once more. That does no harm.
    EtcdMember& member = members.try_emplace(change.member(), EtcdMember{change.member()}).first->second;
    if (change.kind() != raft::MemberChange::UPDATE) member.is_learner = change.kind() != raft::MemberChange::ADD;
  }
};

Result<LogSummary> summary_of_database(const fs::path& folder) {
  const BoltFile database = TRY(BoltFile::open(folder / "snap/db", O_RDONLY));
  LogSummary summary;
  BoltFile::Bucket meta = TRY(database.read("meta"));
  summary.applied = leading_number(meta["consistent_index"]);
  // Before 3.5.20, etcd leaves a member's own entry as it was when it promotes that member.
  const Json voters = parse_json(meta["confState"], {}).value_or(Json::object()).value("voters", Json::array());
  for (const auto& [id, text] : TRY(database.read("members"))) {
    const EtcdMember member = TRY(decode_json(text, "etcd's members", [&](const Json& json) -> Result<EtcdMember> {
      const bool votes = std::find(voters.begin(), voters.end(), json.at("id")) != voters.end();
      return EtcdMember{
          .id = json.at("id"), .name = json.value("name", ""), .is_learner = !votes && json.value("isLearner", false)};
    }));
    summary.members[member.id] = member;
  }
  return summary;
}

}  // namespace

Result<DatabaseContent> read_database(const fs::path& folder, std::string_view prefix, const std::stop_token& stop) {
  const BoltFile database = TRY(BoltFile::open(folder / "snap/db", O_RDONLY));
  auto meta = TRY(database.read("meta"));
  DatabaseContent content{.revision = leading_number(meta["finishedCompactRev"])};
  for (const auto& [id, member] : TRY(summary_of_database(folder)).members) content.members.push_back(member);
  // Each version of a key is filed under its revision. One more byte marks a deletion.
  constexpr std::size_t revision_size = 17;
  etcdserverpb::Entry entry;
  TRY(database.for_each("key", [&](std::string_view revision, std::string_view value) -> Result<> {
    if (stop.stop_requested()) return interrupted();
    content.revision = std::max(content.revision, leading_number(revision));
    if (!entry.ParseFromArray(value.data(), static_cast<int>(value.size())) || !entry.key().starts_with(prefix))
      return {};
    content.entries[entry.key()] = entry.value();
    if (revision.size() > revision_size) content.entries.erase(entry.key());
    return {};
  }));
  return content;
}

Result<> found_cluster(const fs::path& folder, EtcdMember member, std::uint64_t revision) {
  member.id = leading_number(random_bytes(8));
  const std::string description = Json{{"id", member.id}, {"peerURLs", member.peer_urls}, {"name", member.name}}.dump();
  BoltFile database = TRY(BoltFile::open(folder / "snap/db", O_RDWR));
  BoltFile::Bucket meta = TRY(database.read("meta"));
  meta["consistent_index"] = meta["term"] = big_endian(1);
  meta["confState"] = Json{{"voters", Json::array({member.id})}, {"auto_leave", false}}.dump();
  meta["finishedCompactRev"] = meta["scheduledCompactRev"] = big_endian(revision) + '_' + big_endian(0);
  std::map<std::string, BoltFile::Bucket> buckets{{"meta", meta}};
  buckets["members"][hex_id(member.id)] = description;
  buckets["members_removed"] = buckets["alarm"] = {};
  TRY(database.replace(buckets));

  TRY(write_file(folder / fmt::format("snap/{0:016x}-{0:016x}.snap", 1), raft_snapshot(member)));
  TRY(make_directories(folder / "wal", 0700));
  return write_file(folder / fmt::format("wal/{0:016x}-{0:016x}.wal", 0), first_log(member, description));
}

Result<LoneLog> log_without_others(const fs::path& folder) {
  LogSummary summary = TRY(summary_of_database(folder));
  LoneLog lone;
  WalFile last;
  for (const std::string& name : TRY(list_directory(folder / "wal"))) {
    if (!name.ends_with(".wal")) continue;
    lone.file = fs::path("wal") / name;
    const Fd file = TRY(open_file(folder / lone.file, O_RDONLY | O_NOFOLLOW));
    last =
        WalFile::parse(TRY(read_all(file, lone.file, largest_wal_file)), std::bind_front(&LogSummary::take, &summary));
  }
  raft::State& state = summary.state;
  state.set_committed(std::max(state.committed(), summary.last_index));
  if (last.bytes().empty() || state.committed() < summary.applied)
    return fail("etcd's log is damaged", "restore a snapshot, or reset another server");

  const auto own = summary.members.extract(summary.identity.member());
  if (!own || own.mapped().is_learner) {
    return fail("this server has no vote in etcd: it was removed, or has not finished joining",
                "reset another server, or restore a snapshot");
  }
  for (const auto& [id, member] : summary.members) {
    state.set_committed(state.committed() + 1);
    last.append(raft::Record::ENTRY, change_entry(raft::MemberChange::REMOVE, id, state));
    lone.dropped.push_back(member);
  }
  last.append(raft::Record::STATE, state.SerializeAsString());
  lone.content = last.bytes();
  return lone;
}

}  // namespace podstage
