#pragma once

#include "images/preload/preload.h"

// Which images the node has and lacks. Nothing here writes or uses the network.
namespace podstage {

struct InventoryImage {
  std::string name;  // As containerd spells it.
  Strings users;     // NeededImage::user, "runtime", "servicelb" or "helm-jobs"; empty if only files name it.
  Strings archives;  // Node paths of those that hold it; the last one wins.
  Strings lists;
  bool present = false;  // In containerd; for the runtime, unpacked.
  bool pinned = false;

  // Whether it can be had without a registry.
  [[nodiscard]] bool at_hand() const { return present || !archives.empty(); }
};

struct Inventory {
  std::vector<InventoryImage> images;  // The runtime, the needed ones, then the rest by name.
  std::optional<Error> containerd;     // Why `present` and `pinned` are not known.
  std::vector<Error> unreadable;       // Archives and list lines.
  std::vector<Error> conflicts;        // Two archives, or an archive and the unpacked runtime, that disagree on a tag.
  std::vector<Error> notes;            // Archives whose names RKE2 would ignore.
  Strings unmanaged_lists;             // Node paths of the lists that neither podstage nor RKE2 writes.
  Strings unread;                      // Archives that Search::quick did not get through.
  std::optional<Error> lacks_job_image;  // On a server that has archives, and charts to install.
  // An estimate of the room that the archives not yet imported will take, unpacked.
  std::uint64_t bytes_to_import = 0;

  [[nodiscard]] const InventoryImage* find(const Reference& image) const;
};

// What to do with an archive that no pass has recorded: read only its head, or all of it if the names come last.
enum class Search { quick, thorough };

[[nodiscard]] Result<Inventory> take_inventory(const Root& root, const NodeConfig& config, Search search,
                                               const std::stop_token& stop = {});

// For a release that the table lacks: the images of the archive or list that holds `runtime`. Empty if none does.
[[nodiscard]] Result<std::vector<Reference>> images_beside_runtime(const Root& root, const Layout& layout,
                                                                   const Reference& runtime,
                                                                   const std::stop_token& stop = {});

}  // namespace podstage
