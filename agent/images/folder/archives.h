#pragma once

#include "config/host/node_config.h"
#include "images/folder/catalog.h"

// The archives of agent/images together with what is known of each. Both a pass and the inventory start here.
namespace podstage {

struct Archive {
  ArchiveFile file;
  std::size_t place = 0;  // From 1. The highest wins a tag.
  ArchiveRecord record;   // It may describe an earlier file with this name.
  // The images that it names, if known without reading it all.
  std::optional<std::vector<NamedImage>> names;

  [[nodiscard]] bool is_recorded() const { return record.stamp == file.stamp; }
  void set_record(ArchiveRecord learnt);
  // For one that is not recorded. With `head_only`, `names` may stay unknown.
  [[nodiscard]] Result<> read_names(bool head_only, const std::stop_token& stop);
};

[[nodiscard]] std::vector<Archive> match_archives(const ImageFolder& folder, const Catalog& catalog);

// An estimate of the archive's size without its compression.
[[nodiscard]] std::uint64_t likely_size(const TarReader& reader, std::uint64_t file_size);

// The registries under which every image gets a second name.
[[nodiscard]] Strings extra_registries(const Settings& settings);
// Whether importing `image` gives containerd that name. While its target is unknown, whether it may.
[[nodiscard]] bool provides(const NamedImage& image, const Reference& wanted, const Settings& settings);
[[nodiscard]] bool is_runtime(const NamedImage& image, const NodeConfig& config);

struct Conflict {
  std::string image;
  Error problem;
};

// Tags to which two archives, or an archive and the unpacked runtime, give different content.
[[nodiscard]] std::vector<Conflict> find_conflicts(const Root& root, const NodeConfig& config,
                                                   const std::vector<Archive>& archives);

}  // namespace podstage
