#pragma once

#include "images/folder/scan.h"
#include "oci/archive.h"

// What earlier passes learnt, so that an unchanged archive is not read again. Losing it costs only time.
namespace podstage {

struct ImportedImage : NamedImage {
  Strings blobs;
};

struct ArchiveRecord {
  FileStamp stamp;  // Empty after a failure that may not lie with the file.
  std::vector<ImportedImage> images;
  Strings notes;
  std::optional<Error> failure;
  // After a failure: the other images that it names, or held before. They stay pinned, and are not pulled.
  std::vector<Reference> withheld;
};

struct Catalog {
  std::map<std::string, ArchiveRecord> archives;  // By ArchiveFile::name.
  std::set<std::string> listed;                   // What is pinned for the sake of a list or a static pod.

  // The digests of all the archives' images.
  [[nodiscard]] std::set<std::string> targets() const;
};

[[nodiscard]] Catalog read_catalog(const Root& root, const Layout& layout);
// Touches nothing if it is the same.
[[nodiscard]] Result<> write_catalog(const Root& root, const Layout& layout, const Catalog& catalog);

}  // namespace podstage
