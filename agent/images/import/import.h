#pragma once

#include "images/folder/archives.h"
#include "images/import/target.h"

namespace podstage {

struct Imported {
  ArchiveRecord record;
  Strings changed;  // Images whose records were not right before.
  std::uint64_t bytes_written = 0;
};

// Reads the archive once, and leaves its images in containerd, unpacked and pinned.
// If the target is not open yet, the archive's runtime is unpacked and opens it; without that runtime nothing is
// imported, and the record only names the images. Fails if the runtime or containerd does; all else is in the record.
[[nodiscard]] Result<Imported> import_archive(ImportTarget& target, const Archive& archive);

}  // namespace podstage
