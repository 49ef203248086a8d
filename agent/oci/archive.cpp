#include "oci/archive.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace podstage {
namespace {

constexpr std::size_t most_members = 200'000;
constexpr std::size_t most_names = 10'000;
constexpr std::size_t most_layers = 500;  // As many as overlayfs can stack.

Failure too_many_names() {
  return fail(fmt::format("the archive names more images than the limit of {}", most_names), "split it");
}

std::string clean_name(const fs::path& name) { return name.lexically_normal().relative_path(); }

Failure not_an_image_archive() {
  return fail("the archive holds neither manifest.json nor index.json",
              "make it with `docker save`, `ctr images export`, skopeo or crane; or move it out of this folder");
}

std::string unusable_name(std::string_view name) {
  return fmt::format("an image was left out, as \"{}\" is not a full image name", name.substr(0, 200));
}

}  // namespace

std::string promised_digest(std::string_view member_name) {
  constexpr std::pair<std::string_view, std::string_view> forms[] = {
      {"blobs/sha256/", ""}, {"sha256:", ""}, {"", ".json"}, {"", ".tar"}, {"", ".tar.gz"}};
  const std::string name = clean_name(member_name);
  for (const auto& [before, after] : forms) {
    if (name.size() != before.size() + 64 + after.size() || !name.starts_with(before) || !name.ends_with(after)) {
      continue;
    }
    std::string digest = "sha256:" + name.substr(before.size(), 64);
    if (is_digest(digest)) return digest;
  }
  return {};
}

Result<bool> ArchiveIndex::take(const TarEntry& entry, TarReader& reader) {
  if (members_.size() + links_.size() >= most_members) {
    return fail(fmt::format("the archive has more members than the limit of {}", most_members), "split it");
  }
  const std::string name = clean_name(entry.name);
  if (entry.type == TarEntry::Type::symlink || entry.type == TarEntry::Type::hard_link) {
    const fs::path base = entry.type == TarEntry::Type::symlink ? fs::path(name).parent_path() : "";
    const std::string target = links_[name] = clean_name(base / entry.link_target);
    const std::set<std::size_t> users = users_[name];
    users_[target].insert(users.begin(), users.end());
    touch(name);
  }
  if (entry.type != TarEntry::Type::file || name == "oci-layout" || name == "repositories") return true;
  if (name != "manifest.json" && name != "index.json") return false;
  if (entry.size > largest_document) return fail(fmt::format("{} is larger than the limit of 20 MiB", name));
  const std::string text = TRY(reader.read_all());
  if (name == "index.json") {
    index_ = TRY(parse_index(text, name));
    if (index_->size() > most_names) return too_many_names();
  } else {
    TRY(take_manifest(text));
  }
  return true;
}

Result<> ArchiveIndex::take_manifest(std::string_view text) {
  saved_.emplace();
  users_.clear();
  touched_.clear();
  for (std::size_t names = 0; SavedImage & image : TRY(parse_saved_images(text))) {
    names += std::max<std::size_t>(image.tags.size(), 1);
    if (names > most_names) return too_many_names();
    if (image.layers.size() > most_layers) {
      return fail(fmt::format("an image in the archive has more layers than the limit of {}", most_layers),
                  "build it with fewer");
    }
    std::vector<Reference> references;
    for (const std::string& tag : image.tags) {
      if (auto reference = parse_reference(tag)) {
        references.push_back(std::move(*reference));
      } else {
        notes_.push_back(unusable_name(tag));
      }
    }
    users_[clean_name(image.config)].insert(saved_->size());
    for (const std::string& layer : image.layers) users_[clean_name(layer)].insert(saved_->size());
    touched_.insert(saved_->size());
    saved_->push_back({std::move(image), std::move(references)});
  }
  return {};
}

void ArchiveIndex::add_blob(const TarEntry& entry, std::string digest, bool compressed) {
  members_[clean_name(entry.name)] = {std::move(digest), entry.size, compressed};
  touch(clean_name(entry.name));
}

void ArchiveIndex::touch(const std::string& member) {
  if (const auto users = users_.find(member); users != users_.end()) {
    touched_.insert(users->second.begin(), users->second.end());
  }
}

Result<ArchiveIndex::Member> ArchiveIndex::find(const std::string& name) const {
  std::string place = clean_name(name);
  for (int links = 0; links < 8; ++links) {
    if (const auto member = members_.find(place); member != members_.end()) return member->second;
    const auto link = links_.find(place);
    if (link == links_.end()) break;
    place = link->second;
  }
  return fail(fmt::format("{} is missing from the archive", name.substr(0, 200)), "save the image again");
}

Result<NamedImage> ArchiveIndex::assemble(const SavedImage& saved, const Reference& reference) const {
  const Member config = TRY(find(saved.config));
  Manifest manifest{.config = {std::string(media_type::docker_config), config.digest, config.size}};
  for (const std::string& name : saved.layers) {
    const Member layer = TRY(find(name));
    const std::string_view type = layer.compressed ? media_type::docker_gzip_layer : media_type::docker_layer;
    manifest.layers.push_back({std::string(type), layer.digest, layer.size});
  }
  const std::string text = docker_manifest_text(manifest);
  return NamedImage{.reference = reference,
                    .target = {std::string(media_type::docker_manifest), digest_of(text), text.size()},
                    .manifest = text,
                    .id = config.digest};
}

std::vector<NamedImage> ArchiveIndex::indexed_images(Strings& notes) const {
  std::vector<NamedImage> images;
  if (!index_) return images;
  for (const IndexEntry& entry : *index_) {
    if (entry.name.empty()) continue;
    const auto reference = parse_reference(entry.name);
    // The OCI annotation often holds no more than a tag.
    if (!reference || entry.name.find_first_of("/:") == std::string::npos) {
      notes.push_back(unusable_name(entry.name));
      continue;
    }
    images.push_back({*reference, entry.name == reference->canonical() ? "" : entry.name, entry.descriptor});
  }
  return images;
}

std::vector<NamedImage> ArchiveIndex::names() const {
  Strings ignored;
  if (!saved_) return indexed_images(ignored);
  std::vector<NamedImage> images;
  for (const auto& [image, references, layers_found, finished] : *saved_) {
    for (const Reference& reference : references) {
      images.push_back({.reference = reference, .id = promised_digest(image.config)});
    }
  }
  return images;
}

std::vector<Reference> ArchiveIndex::users_of(const TarEntry& entry) const {
  std::vector<Reference> references;
  const auto users = users_.find(clean_name(entry.name));
  if (!saved_ || users == users_.end()) return references;
  for (const std::size_t place : users->second) {
    std::ranges::copy((*saved_)[place].references, std::back_inserter(references));
  }
  return references;
}

std::optional<Strings> ArchiveIndex::layers_of(const Reference& image) const {
  if (!saved_) return std::nullopt;
  const auto saved = std::ranges::find_if(*saved_, [&](const Saved& one) { return has_item(one.references, image); });
  if (saved == saved_->end()) return std::nullopt;
  Strings digests;
  for (const std::string& name : saved->image.layers) {
    const auto layer = find(name);
    if (!layer) return std::nullopt;
    digests.push_back(layer->digest);
  }
  return digests;
}

std::vector<NamedImage> ArchiveIndex::take_finished() {
  std::vector<NamedImage> images;
  if (!saved_) return images;
  for (const std::size_t place : std::exchange(touched_, {})) {
    Saved& saved = (*saved_)[place];
    const Strings& layers = saved.image.layers;
    while (saved.layers_found < layers.size() && find(layers[saved.layers_found])) ++saved.layers_found;
    if (saved.finished || saved.layers_found < layers.size() || !find(saved.image.config)) continue;
    for (const Reference& reference : saved.references) {
      auto image = assemble(saved.image, reference);
      saved.finished = image.has_value();
      if (image) images.push_back(std::move(*image));
    }
  }
  return images;
}

Result<std::vector<NamedImage>> ArchiveIndex::images(Strings& notes) const {
  if (!has_names()) return not_an_image_archive();
  Strings index_notes;
  std::vector<NamedImage> images = indexed_images(index_notes);
  if (!images.empty() || !saved_) {
    notes = index_notes;
    return images;
  }
  notes = notes_;
  for (const auto& [image, references, layers_found, finished] : *saved_) {
    for (const Reference& reference : references) {
      images.push_back(TRY(in_context(reference.canonical(), assemble(image, reference))));
    }
  }
  return images;
}

Result<std::optional<std::vector<NamedImage>>> read_image_names(TarReader& reader, bool head_only) {
  constexpr std::uint64_t head_size = 4 * mib;
  ArchiveIndex index;
  std::uint64_t passed = 0;
  while (const auto entry = TRY(reader.next())) {
    // manifest.json, which also tells each image's id, may follow index.json directly.
    const bool had_names = index.has_names();
    TRY(index.take(*entry, reader));
    if (had_names || clean_name(entry->name) == "manifest.json") {
      if (auto names = index.names(); !names.empty()) return std::optional{std::move(names)};
    }
    passed += entry->size + 512;
    if (head_only && reader.is_compressed() && passed > head_size) return std::optional<std::vector<NamedImage>>{};
  }
  if (!index.has_names()) return not_an_image_archive();
  return std::optional{index.names()};
}

}  // namespace podstage
