#include "images/folder/archives.h"

#include "base/text.h"
#include "images/runtime/runtimes.h"

namespace podstage {

void Archive::set_record(ArchiveRecord learnt) {
  record = std::move(learnt);
  names.emplace(record.images.begin(), record.images.end());
}

Result<> Archive::read_names(bool head_only, const std::stop_token& stop) {
  TarReader reader = TRY(TarReader::open(file.path, stop));
  names = TRY(read_image_names(reader, head_only));
  return {};
}

std::vector<Archive> match_archives(const ImageFolder& folder, const Catalog& catalog) {
  std::vector<Archive> archives;
  for (const ArchiveFile& file : folder.archives) {
    Archive archive{.file = file, .place = archives.size() + 1};
    if (const auto known = catalog.archives.find(file.name); known != catalog.archives.end()) {
      archive.set_record(known->second);
    }
    if (!archive.is_recorded()) archive.names.reset();
    archives.push_back(std::move(archive));
  }
  return archives;
}

std::uint64_t likely_size(const TarReader& reader, std::uint64_t file_size) {
  constexpr std::uint64_t usual_ratio = 3;
  return reader.stated_size().value_or(reader.is_compressed() ? usual_ratio * file_size : file_size);
}

Strings extra_registries(const Settings& settings) {
  Strings registries = settings.airgap_extra_registries;
  if (!settings.system_default_registry.empty()) registries.push_back(settings.system_default_registry);
  return registries;
}

bool provides(const NamedImage& image, const Reference& wanted, const Settings& settings) {
  if (!wanted.repository.ends_with(image.reference.repository)) return false;
  const std::string& digest = image.target.digest.empty() ? wanted.digest : image.target.digest;
  return has_item(record_names(image.reference, digest, extra_registries(settings)), wanted.canonical());
}

bool is_runtime(const NamedImage& image, const NodeConfig& config) {
  // As in RKE2, the same name on Docker Hub will do.
  const Reference wanted = config.runtime_image();
  Reference on_hub = wanted;
  on_hub.registry = docker_hub;
  return provides(image, wanted, config.settings) || provides(image, on_hub, config.settings);
}

std::vector<Conflict> find_conflicts(const Root& root, const NodeConfig& config, const std::vector<Archive>& archives) {
  std::vector<Conflict> conflicts;
  std::map<std::string, std::pair<const Archive*, std::string>> winners;  // By tag; with the image's id.
  for (auto archive = archives.rbegin(); archive != archives.rend(); ++archive) {
    if (!archive->names) continue;
    for (const NamedImage& image : *archive->names) {
      if (image.id.empty()) continue;
      const std::string name = image.reference.canonical();
      const auto [entry, wins] = winners.try_emplace(name, &*archive, image.id);
      const auto& [winner, id] = entry->second;
      if (id != image.id && winner != &*archive) {
        conflicts.push_back({name,
                             {Origin{archive->file.name},
                              fmt::format("its {} ({:.19}) differs from the one in {} ({:.19}), which wins", name,
                                          image.id, winner->file.name, id),
                              "remove one of the two, or give each image a tag of its own"}});
      }
      if (!wins || !is_runtime(image, config)) continue;
      if (auto other = Runtimes(root, config.layout()).conflict(config.runtime_id(), image.id, archive->file.name)) {
        conflicts.push_back({name, std::move(*other)});
      }
    }
  }
  return conflicts;
}

}  // namespace podstage
