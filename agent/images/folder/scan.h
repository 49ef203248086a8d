#pragma once

#include "base/layout.h"
#include "base/root.h"
#include "oci/names.h"

// What lies in agent/images and below. Reads the lists, but no archive.
namespace podstage {

// Differs whenever a file's content may.
struct FileStamp {
  std::uint64_t size = 0;
  std::uint64_t inode = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;
  bool operator==(const FileStamp&) const = default;
};

struct ArchiveFile {
  std::string name;  // Its path as the node sees it.
  fs::path path;
  FileStamp stamp;
  bool rke2_reads_it = true;

  [[nodiscard]] bool is_being_written() const;
};

struct ListFile {
  std::string name;
  bool generated = false;  // An X-image.txt.
  ImageList content;
};

struct ImageFolder {
  // Those that RKE2 would ignore, then the rest in its order: breadth first, by name. The last one wins a tag.
  std::vector<ArchiveFile> archives;
  std::vector<ListFile> lists;
  std::vector<Error> unreadable;  // Files and folders whose content is unknown.
  std::vector<Error> notes;
};

[[nodiscard]] bool is_list_name(std::string_view name);
[[nodiscard]] ImageFolder scan_image_folder(const Root& root, const Layout& layout);

// The error with the file as its origin. An origin within the file moves into the problem.
[[nodiscard]] Error about_file(const std::string& name, Error error);

}  // namespace podstage
