#pragma once

#include <functional>
#include <map>

#include "base/files.h"

namespace podstage {

// etcd's database file, which has the format of bbolt: buckets of sorted keys. Nothing else may have it open.
// It reads page by page, so memory does not grow with the file.
class BoltFile {
 public:
  using Bucket = std::map<std::string, std::string, std::less<>>;
  using Visit = std::function<Result<>(std::string_view key, std::string_view value)>;

  // `flags` is O_RDONLY or O_RDWR.
  [[nodiscard]] static Result<BoltFile> open(const fs::path& path, int flags);

  // A missing bucket is an empty one.
  [[nodiscard]] Result<> for_each(std::string_view bucket, const Visit& visit) const;
  // For a small one.
  [[nodiscard]] Result<Bucket> read(std::string_view bucket) const;
  // Gives these small buckets new content, and syncs the file.
  [[nodiscard]] Result<> replace(const std::map<std::string, Bucket>& buckets);

 private:
  // As it is in the first two pages.
  struct Meta {
    std::uint32_t magic = 0;
    std::uint32_t version = 0;
    std::uint32_t page_size = 0;
    std::uint32_t flags = 0;
    std::uint64_t root = 0;
    std::uint64_t sequence = 0;
    std::uint64_t free_list = 0;
    std::uint64_t pages = 0;
    std::uint64_t transaction = 0;
    std::uint64_t checksum = 0;
  };

  [[nodiscard]] Result<std::string> bytes_at(std::uint64_t offset, std::uint64_t size) const;
  [[nodiscard]] Result<> write_at(std::uint64_t offset, std::string_view bytes) const;
  // `pages_left` ends a walk through pages that form a circle.
  [[nodiscard]] Result<> walk_from(std::uint64_t page, const Visit& visit, std::uint64_t& pages_left, int depth) const;
  [[nodiscard]] Result<> walk(std::string_view page, const Visit& visit, std::uint64_t& pages_left, int depth) const;
  [[nodiscard]] Result<Bucket> buckets() const;

  fs::path path_;
  Fd file_;
  Meta meta_;
};

}  // namespace podstage
