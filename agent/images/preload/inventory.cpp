#include "images/preload/inventory.h"

#include "images/folder/archives.h"
#include "images/runtime/runtimes.h"
#include "peers/containerd/records.h"

namespace podstage {
namespace {

class InventoryBuilder {
 public:
  InventoryBuilder(const Root& root, const NodeConfig& config) : root_(root), config_(config) {}

  Result<Inventory> run(Search search, const std::stop_token& stop) {
    row(config_.runtime_image()).users = {"runtime"};
    for (const auto& [image, user] : needed_) row(image).users.push_back(user);
    if (config_.settings.servicelb) row(config_.service_lb_image()).users.emplace_back("servicelb");
    const auto first_other = std::ssize(inventory_.images);

    const ImageFolder folder = scan_image_folder(root_, config_.layout());
    inventory_.unreadable = folder.unreadable;
    inventory_.notes = folder.notes;
    for (const ListFile& list : folder.lists) add_list(list);
    std::vector<Archive> archives = match_archives(folder, read_catalog(root_, config_.layout()));
    for (Archive& archive : archives) add_archive(archive, search, stop);
    if (stop.stop_requested()) return interrupted();
    if (config_.is_server() && places_.contains(config_.helm_job_image().canonical())) {
      row(config_.helm_job_image()).users.emplace_back("helm-jobs");
    }
    for (const Conflict& conflict : find_conflicts(root_, config_, archives)) {
      inventory_.conflicts.push_back(conflict.problem);
    }

    if (const Result<> asked = ask_containerd(stop); !asked) inventory_.containerd = asked.error();
    if (config_.is_server() && !archives.empty()) look_for_job_image();
    inventory_.images.front().present = Runtimes(root_, config_.layout()).is_complete(config_.runtime_id());
    std::ranges::sort(inventory_.images.begin() + first_other, inventory_.images.end(), {}, &InventoryImage::name);
    return std::move(inventory_);
  }

 private:
  InventoryImage& row(const Reference& image) {
    const auto [place, is_new] = places_.try_emplace(image.canonical(), inventory_.images.size());
    if (is_new) inventory_.images.push_back({image.canonical()});
    return inventory_.images[place->second];
  }

  void add_list(const ListFile& list) {
    if (list.content.problem) inventory_.unreadable.push_back(*list.content.problem);
    if (!list.generated) inventory_.unmanaged_lists.push_back(list.name);
    for (const ListedImage& image : list.content.images) add_once(row(image.reference).lists, list.name);
  }

  void add_archive(Archive& archive, Search search, const std::stop_token& stop) {
    const std::string& name = archive.file.name;
    if (archive.is_recorded()) {
      if (archive.record.failure) inventory_.unreadable.push_back(*archive.record.failure);
      for (const std::string& note : archive.record.notes) inventory_.notes.push_back({Origin{name}, note});
    } else if (const Result<> read = archive.read_names(search == Search::quick, stop); !read) {
      return inventory_.unreadable.push_back(about_file(name, read.error()));
    } else if (const auto reader = TarReader::open(archive.file.path, stop)) {
      // An image takes room twice: as blobs, and unpacked.
      inventory_.bytes_to_import += 2 * likely_size(*reader, archive.file.stamp.size);
    }
    if (!archive.names) return inventory_.unread.push_back(name);
    for (const NamedImage& image : *archive.names) {
      add_once(row(image.reference).archives, name);
      if (is_runtime(image, config_)) add_once(inventory_.images.front().archives, name);
      for (const NeededImage& needed : needed_) {
        if (provides(image, needed.reference, config_.settings)) add_once(row(needed.reference).archives, name);
      }
      for (const std::string& alias :
           record_names(image.reference, image.target.digest, extra_registries(config_.settings))) {
        if (places_.contains(alias)) add_once(inventory_.images[places_[alias]].archives, name);
      }
    }
  }

  // Before the runtime is unpacked, it is taken to have charts, as each of RKE2's does.
  void look_for_job_image() {
    const InventoryImage* image = inventory_.find(config_.helm_job_image());
    if ((image != nullptr && (image->at_hand() || !image->lists.empty())) || !inventory_.unread.empty()) return;
    const fs::path charts = root_ / (config_.runtime_folder() / "charts");
    const auto is_chart = [&](const std::string& file) {
      return contains(read_file(charts / file).value_or(""), "chartContent");
    };
    if (path_exists(charts) && std::ranges::none_of(list_directory(charts).value_or(Strings{}), is_chart)) return;
    inventory_.lacks_job_image = {
        .problem = fmt::format(
            "no archive holds {}, which installs the charts; without a registry the cluster gets no network and no DNS",
            config_.helm_job_image().canonical()),
        .remedy =
            fmt::format("if this node is air-gapped, add an archive with that image to {}; RKE2's core archive has it",
                        config_.layout().images())};
  }

  Result<> ask_containerd(const std::stop_token& stop) {
    const Containerd containerd =
        TRY(Containerd::connect(root_ / config_.runtime_socket(), stop, {.timeout = std::chrono::seconds(5)}));
    const ImageRecords records = TRY(list_records(containerd));
    for (InventoryImage& image : inventory_.images) {
      const auto record = records.find(image.name);
      image.present = record != records.end();
      image.pinned = image.present && has_labels(record->second.labels, pin_labels);
    }
    return {};
  }

  const Root& root_;
  const NodeConfig& config_;
  const std::vector<NeededImage> needed_ = needed_images(config_);
  Inventory inventory_;
  std::map<std::string, std::size_t> places_;  // In inventory_.images, by name.
};

}  // namespace

const InventoryImage* Inventory::find(const Reference& image) const {
  const auto found = std::ranges::find(images, image.canonical(), &InventoryImage::name);
  return found == images.end() ? nullptr : &*found;
}

Result<Inventory> take_inventory(const Root& root, const NodeConfig& config, Search search,
                                 const std::stop_token& stop) {
  return InventoryBuilder(root, config).run(search, stop);
}

Result<std::vector<Reference>> images_beside_runtime(const Root& root, const Layout& layout, const Reference& runtime,
                                                     const std::stop_token& stop) {
  const ImageFolder folder = scan_image_folder(root, layout);
  std::vector<Archive> archives = match_archives(folder, read_catalog(root, layout));
  const auto references_of = [](const auto& images) {
    std::vector<Reference> references;
    for (const auto& image : images) references.push_back(image.reference);
    return references;
  };
  // Whatever is cheap to read comes first.
  for (const bool head_only : {true, false}) {
    for (auto archive = archives.rbegin(); archive != archives.rend(); ++archive) {
      if (!archive->names) std::ignore = archive->read_names(head_only, stop);
      if (stop.stop_requested()) return interrupted();
      if (!archive->names) continue;
      if (auto images = references_of(*archive->names); has_item(images, runtime)) return images;
    }
    for (const ListFile& list : folder.lists) {
      if (auto images = references_of(list.content.images); !list.generated && has_item(images, runtime)) return images;
    }
  }
  return std::vector<Reference>{};
}

}  // namespace podstage
