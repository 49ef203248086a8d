#include "peers/etcd/bolt.h"

#include <fcntl.h>

#include <cstring>

namespace podstage {
namespace {

// All are in the byte order of the machine.
struct PageHead {
  std::uint64_t number = 0;
  std::uint16_t kind = 0;
  std::uint16_t count = 0;
  std::uint32_t further_pages = 0;
};

struct BranchElement {
  std::uint32_t offset = 0;
  std::uint32_t key_size = 0;
  std::uint64_t page = 0;
};

struct LeafElement {
  std::uint32_t is_bucket = 0;
  std::uint32_t offset = 0;  // From this element to its key, which its value follows.
  std::uint32_t key_size = 0;
  std::uint32_t value_size = 0;
};

struct BucketHead {
  std::uint64_t root = 0;  // If it is 0, the bucket's one page follows.
  std::uint64_t sequence = 0;
};

constexpr std::uint16_t branch_page = 1;
constexpr std::uint16_t leaf_page = 2;
constexpr std::uint16_t meta_page = 4;
constexpr std::uint32_t bolt_magic = 0xED0CDAED;
constexpr std::size_t largest_page_run = 256 * mib;
constexpr int deepest_tree = 32;

Failure not_a_database() { return fail("this is not a whole etcd database", "use another snapshot"); }

template <class T>
Result<T> struct_at(std::string_view bytes, std::size_t offset) {
  if (offset + sizeof(T) > bytes.size()) return not_a_database();
  T value;
  std::memcpy(static_cast<void*>(&value), bytes.data() + offset, sizeof value);
  return value;
}

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// FNV-1a of all but the checksum itself.
std::uint64_t checksum_of(const auto& meta) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes_of(meta).substr(0, sizeof meta - sizeof meta.checksum)) {
    hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100000001b3;
  }
  return hash;
}

// What follows a leaf's head.
std::string leaf_body(const BoltFile::Bucket& entries, bool of_buckets) {
  std::string elements;
  std::string data;
  for (const auto& [key, value] : entries) {
    const std::size_t offset = entries.size() * sizeof(LeafElement) - elements.size() + data.size();
    elements += bytes_of(LeafElement{of_buckets ? 1U : 0U, static_cast<std::uint32_t>(offset),
                                     static_cast<std::uint32_t>(key.size()), static_cast<std::uint32_t>(value.size())});
    data += key + value;
  }
  return elements + data;
}

BoltFile::Visit into(BoltFile::Bucket& bucket) {
  return [&bucket](std::string_view key, std::string_view value) -> Result<> {
    constexpr std::size_t most_keys = 10'000;
    bucket.emplace(key, value);
    return bucket.size() <= most_keys ? Result<>{} : not_a_database();
  };
}

}  // namespace

Result<BoltFile> BoltFile::open(const fs::path& path, int flags) {
  BoltFile bolt;
  bolt.path_ = path;
  bolt.file_ = TRY(open_file(path, flags | O_NOFOLLOW));
  // Of the two copies, the later whole one counts.
  for (int copy = 0; copy < 2; ++copy) {
    const std::uint64_t page_size =
        bolt.meta_.page_size != 0 ? bolt.meta_.page_size : static_cast<std::uint64_t>(::getpagesize());
    const Meta meta = TRY(struct_at<Meta>(TRY(bolt.bytes_at(copy == 0 ? 0 : page_size, 128)), sizeof(PageHead)));
    const bool is_whole = meta.magic == bolt_magic && meta.version == 2 && meta.checksum == checksum_of(meta);
    if (is_whole && meta.transaction >= bolt.meta_.transaction) bolt.meta_ = meta;
  }
  const auto size = static_cast<std::uint64_t>(::lseek(bolt.file_.get(), 0, SEEK_END));
  if (bolt.meta_.page_size < kib || bolt.meta_.pages > size / bolt.meta_.page_size) return not_a_database();
  return bolt;
}

Result<std::string> BoltFile::bytes_at(std::uint64_t offset, std::uint64_t size) const {
  if (size > largest_page_run) return not_a_database();
  std::string bytes(size, '\0');
  const ssize_t count = ::pread(file_.get(), bytes.data(), size, static_cast<off_t>(offset));
  if (count < 0) return path_failure("read", path_);
  if (static_cast<std::uint64_t>(count) < size) return not_a_database();
  return bytes;
}

Result<> BoltFile::write_at(std::uint64_t offset, std::string_view bytes) const {
  ::lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET);
  return write_all(file_.get(), bytes, path_);
}

Result<> BoltFile::walk_from(std::uint64_t page, const Visit& visit, std::uint64_t& pages_left, int depth) const {
  if (page >= meta_.pages || depth > deepest_tree) return not_a_database();
  std::string bytes = TRY(bytes_at(page * meta_.page_size, meta_.page_size));
  const std::uint64_t further = TRY(struct_at<PageHead>(bytes, 0)).further_pages;
  if (pages_left <= further) return not_a_database();
  pages_left -= further + 1;
  if (further > 0) bytes += TRY(bytes_at((page + 1) * meta_.page_size, further * meta_.page_size));
  return walk(bytes, visit, pages_left, depth);
}

Result<> BoltFile::walk(std::string_view page, const Visit& visit, std::uint64_t& pages_left, int depth) const {
  const PageHead head = TRY(struct_at<PageHead>(page, 0));
  if (head.kind != branch_page && head.kind != leaf_page) return not_a_database();
  for (std::size_t index = 0; index < head.count; ++index) {
    const std::size_t place = sizeof head + index * sizeof(LeafElement);
    if (head.kind == branch_page) {
      TRY(walk_from(TRY(struct_at<BranchElement>(page, place)).page, visit, pages_left, depth + 1));
      continue;
    }
    const LeafElement element = TRY(struct_at<LeafElement>(page, place));
    const std::size_t key = place + element.offset;
    if (key + element.key_size + element.value_size > page.size()) return not_a_database();
    TRY(visit(page.substr(key, element.key_size), page.substr(key + element.key_size, element.value_size)));
  }
  return {};
}

Result<BoltFile::Bucket> BoltFile::buckets() const {
  Bucket heads;
  std::uint64_t pages_left = meta_.pages;
  TRY(walk_from(meta_.root, into(heads), pages_left, 0));
  return heads;
}

Result<> BoltFile::for_each(std::string_view bucket, const Visit& visit) const {
  const Bucket heads = TRY(buckets());
  const auto found = heads.find(bucket);
  if (found == heads.end()) return {};
  std::uint64_t pages_left = meta_.pages;
  const BucketHead head = TRY(struct_at<BucketHead>(found->second, 0));
  return head.root != 0 ? walk_from(head.root, visit, pages_left, 0)
                        : walk(std::string_view(found->second).substr(sizeof head), visit, pages_left, 0);
}

Result<BoltFile::Bucket> BoltFile::read(std::string_view bucket) const {
  Bucket entries;
  TRY(for_each(bucket, into(entries)));
  return entries;
}

// A new root at the end holds the new buckets. Without a list of free pages, etcd finds the old ones by itself.
Result<> BoltFile::replace(const std::map<std::string, Bucket>& changed) {
  Bucket heads = TRY(buckets());
  for (const auto& [name, entries] : changed) {
    heads[name] = bytes_of(BucketHead{}) +
                  bytes_of(PageHead{0, leaf_page, static_cast<std::uint16_t>(entries.size())}) +
                  leaf_body(entries, /*of_buckets=*/false);
  }
  const std::string body = leaf_body(heads, /*of_buckets=*/true);
  const auto further = static_cast<std::uint32_t>((sizeof(PageHead) + body.size() - 1) / meta_.page_size);
  std::string root =
      bytes_of(PageHead{meta_.pages, leaf_page, static_cast<std::uint16_t>(heads.size()), further}) + body;
  root.resize((further + 1UL) * meta_.page_size);
  TRY(write_at(meta_.pages * meta_.page_size, root));

  meta_.root = meta_.pages;
  meta_.pages += further + 1;
  meta_.free_list = ~std::uint64_t{0};
  for (int copy = 0; copy < 2; ++copy) {
    const std::uint64_t page = ++meta_.transaction % 2;
    meta_.checksum = checksum_of(meta_);
    TRY(write_at(page * meta_.page_size, bytes_of(PageHead{page, meta_page}) + bytes_of(meta_)));
  }
  return ::fsync(file_.get()) == 0 ? Result<>{} : path_failure("sync", path_);
}

}  // namespace podstage
