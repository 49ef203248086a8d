#pragma once

#include <stop_token>

#include "base/handle.h"
#include "base/result.h"

// Getting large amounts of data onto the disk, so that they survive a power cut.

namespace podstage {

// Only a hint: the disk works while the writer goes on, and a later sync has little left to wait for.
void start_writeback(const Fd& file);
// Writes most of the file out, so that the sync which must follow is short. It goes in small steps: it can be stopped,
// and the syncs of etcd and containerd never queue behind gigabytes.
[[nodiscard]] Result<> write_back(const fs::path& file, const std::stop_token& stop);
// The same for each large file in the folder.
[[nodiscard]] Result<> write_back_tree(const fs::path& folder, const std::stop_token& stop);
// How much may wait in memory before the kernel begins to write by itself. It does that in bursts, during which one
// small sync takes seconds.
[[nodiscard]] std::uint64_t room_for_unwritten_data();
// All that anyone has written to the file system of `path`. If this process cannot see that, to any file system.
[[nodiscard]] Result<> sync_file_system(const fs::path& path);

}  // namespace podstage
