#include "base/durable.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <utility>

#include "base/clock.h"
#include "base/files.h"

namespace podstage {
namespace {

constexpr off_t writeback_step = mib;

}  // namespace

void start_writeback(const Fd& file) { ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE); }

Result<> write_back(const fs::path& file, const std::stop_token& stop) {
  const Fd data{::open(file.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  if (!data) return {};  // It has been removed, or is left to the sync.
  const off_t size = ::lseek(data.get(), 0, SEEK_END);
  for (off_t offset = 0; offset + writeback_step < size; offset += writeback_step) {
    if (stop.stop_requested()) return interrupted();
    // The next step is queued too, so that the disk is never idle.
    ::sync_file_range(data.get(), offset, 2 * writeback_step, SYNC_FILE_RANGE_WRITE);
    if (::sync_file_range(data.get(), offset, writeback_step, SYNC_FILE_RANGE_WRITE_AND_WAIT) != 0) {
      return path_failure("sync", file);
    }
  }
  return {};
}

Result<> write_back_tree(const fs::path& folder, const std::stop_token& stop) {
  std::error_code error;  // What the walk misses is left to the sync.
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (stop.stop_requested()) return interrupted();
    if (entry->is_symlink(error) || !entry->is_regular_file(error)) continue;
    if (std::cmp_greater(entry->file_size(error), writeback_step)) TRY(write_back(*entry, stop));
  }
  return {};
}

std::uint64_t room_for_unwritten_data() {
  static const RE2 pattern(R"((?s)\nnr_dirty (\d+)\n.*\nnr_dirty_background_threshold (\d+)\n)");
  std::uint64_t dirty = 0;
  std::uint64_t threshold = 0;
  RE2::PartialMatch(read_file("/proc/vmstat").value_or(""), pattern, &dirty, &threshold);
  return (threshold - std::min(dirty, threshold)) * static_cast<std::uint64_t>(::getpagesize());
}

Result<> sync_file_system(const fs::path& path) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) ::sync();
  if (file && ::syncfs(file->get()) != 0) return path_failure("sync", path);
  return {};
}

}  // namespace podstage
