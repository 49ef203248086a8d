#pragma once

#include <functional>

#include "base/result.h"
#include "raft.pb.h"

// etcd's write-ahead log. Private to this folder.
namespace podstage {

[[nodiscard]] std::uint32_t crc32c(std::uint32_t before, std::string_view bytes);

// The whole records of one file, and what may follow them.
class WalFile {
 public:
  using Visit = std::function<void(const raft::Record&)>;

  // Reads up to the end of the records, or to one that a crash has cut off.
  [[nodiscard]] static WalFile parse(std::string bytes, const Visit& visit);

  void append(raft::Record::Kind kind, const std::string& data);
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  std::uint32_t checksum_ = 0;
};

}  // namespace podstage
