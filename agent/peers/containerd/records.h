#pragma once

#include "oci/image.h"
#include "peers/containerd/client.h"

// containerd's image records: a name for an index or a manifest.
namespace podstage {

struct ImageRecord {
  Descriptor target;
  Labels labels;
};
using ImageRecords = std::map<std::string, ImageRecord>;  // By name.

[[nodiscard]] Result<ImageRecords> list_records(const Containerd& containerd);
// Creates it, or sets the target and these labels of the one that exists.
[[nodiscard]] Result<> put_record(const Containerd& containerd, const std::string& name, const ImageRecord& record);
// Only the keys count. A record that is gone is fine.
[[nodiscard]] Result<> unlabel_record(const Containerd& containerd, const std::string& name, const Labels& labels);

}  // namespace podstage
