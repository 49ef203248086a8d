#pragma once

#include <map>
#include <stop_token>

#include "peers/etcd/member.h"

// The folder `member` of an etcd that does not run. `folder` is this process's path.
namespace podstage {

struct DatabaseContent {
  std::uint64_t revision = 0;
  EtcdMembers members;
  std::map<std::string, std::string> entries;  // Those with the wanted prefix.
};

// Reads all of snap/db, and so also shows that its pages fit together.
[[nodiscard]] Result<DatabaseContent> read_database(const fs::path& folder, std::string_view prefix,
                                                    const std::stop_token& stop);

// Makes a folder that has only snap/db that of a new cluster with this one member, which gets a new id and goes on at
// `revision`. All earlier revisions count as compacted, so every client has to read its objects again.
[[nodiscard]] Result<> found_cluster(const fs::path& folder, EtcdMember member, std::uint64_t revision);

struct LoneLog {
  fs::path file;  // In `folder`.
  std::string content;
  EtcdMembers dropped;  // The other members.
};

// The last file of the log as it would be if all other members had been removed. It keeps every entry. Writes nothing.
[[nodiscard]] Result<LoneLog> log_without_others(const fs::path& folder);

}  // namespace podstage
