#include "images/import/pins.h"

#include "oci/names.h"
#include "peers/containerd/content.h"

namespace podstage {
namespace {

// A source label lists every repository that has the blob, as far as a label's 4096 bytes go.
Labels sources_to_add(const Labels& present, const Labels& sources) {
  Labels changed;
  for (const auto& [key, repository] : sources) {
    const auto label = present.find(key);
    Strings repositories = label == present.end() ? Strings{} : split(label->second, ',');
    if (has_item(repositories, repository)) continue;
    repositories.push_back(repository);
    std::ranges::sort(repositories);
    if (std::string value = join(repositories, ","); key.size() + value.size() <= 4096) changed[key] = std::move(value);
  }
  return changed;
}

}  // namespace

Strings Pins::won_names(const NamedImage& image, Place place) {
  Strings names = record_names(image.reference, image.target.digest, extra_registries_);
  if (!image.written_name.empty()) names.push_back(image.written_name);
  const std::string own_name = names.front();
  std::erase_if(names, [&](const std::string& name) {
    const Right right{place.first > 0, name == own_name, place};
    Right& best = claims_.try_emplace(name, right).first->second;
    best = std::max(best, right);
    return best != right;
  });
  return names;
}

void Pins::claim(const NamedImage& image, Place place) {
  const std::scoped_lock lock(mutex_);
  won_names(image, place);
}

Result<bool> Pins::pin(const NamedImage& image, Place place, const std::set<std::string>* own_targets) {
  const std::scoped_lock lock(mutex_);
  const Strings names = won_names(image, place);
  bool labelled = false;
  bool changed = false;
  for (const std::string& name : names) {
    const auto record = records_.find(name);
    const bool exists = record != records_.end();
    const bool was_pulled = exists && own_targets != nullptr && !own_targets->contains(record->second.target.digest) &&
                            !targets_.contains(record->second.target.digest);
    const Descriptor target = was_pulled ? record->second.target : image.target;
    const bool is_right =
        exists && record->second.target.digest == target.digest && has_labels(record->second.labels, pin_labels);
    if (is_right || (place.first == 0 && pinned_.contains(name))) continue;
    // The labels are written before the record, so a correct record shows that they are there.
    if (std::set<std::string> seen; !std::exchange(labelled, true)) {
      TRY(label_sources(image.target.digest, source_labels(image.reference, extra_registries_), seen));
    }
    TRY(put_record(containerd_, name, {target, pin_labels}));
    records_[name] = {target, pin_labels};
    changed = changed || !was_pulled;
  }
  pinned_.insert(names.begin(), names.end());
  images_.insert(image.reference);
  targets_.insert(image.target.digest);
  return changed;
}

Result<bool> Pins::record_early(const NamedImage& image) {
  const std::scoped_lock lock(mutex_);
  const Strings names = record_names(image.reference, "", extra_registries_);
  const auto is_taken = [&](const std::string& name) { return records_.contains(name) || claims_.contains(name); };
  if (std::ranges::any_of(names, is_taken)) return false;
  for (const std::string& name : names) {
    TRY(put_record(containerd_, name, {image.target, pin_labels}));
    records_[name] = {image.target};  // Without the labels, so that pin() does all its work.
  }
  return true;
}

Result<> Pins::label_sources(const std::string& digest, const Labels& sources, std::set<std::string>& seen) const {
  if (!seen.insert(digest).second) return {};
  const auto blob = TRY(find_blob(containerd_, digest));
  if (!blob) return {};  // Of another platform.
  for (const auto& [key, child] : blob->labels) {
    if (key.starts_with("containerd.io/gc.ref.content.")) TRY(label_sources(child, sources, seen));
  }
  return label_blob(containerd_, digest, sources_to_add(blob->labels, sources));
}

Result<Pins::Adopted> Pins::adopt(const Reference& image) {
  const std::scoped_lock lock(mutex_);
  const std::string name = image.canonical();
  if (pinned_.contains(name)) return Adopted::unchanged;
  const auto record = records_.find(name);
  // An archive has claimed it, and has yet to deliver.
  if (record == records_.end() || claims_.contains(name)) return Adopted::absent;
  return TRY(pin({.reference = image, .target = record->second.target}, {})) ? Adopted::pinned : Adopted::unchanged;
}

bool Pins::is_pinned(const Reference& image) const {
  const std::scoped_lock lock(mutex_);
  return pinned_.contains(image.canonical());
}

std::size_t Pins::count() const {
  const std::scoped_lock lock(mutex_);
  return images_.size();
}

Result<Strings> Pins::release_unclaimed() {
  const std::scoped_lock lock(mutex_);
  Strings released;
  for (const auto& [name, record] : records_) {
    if (claims_.contains(name) || !record.labels.contains(std::string(rke2_pin))) continue;
    TRY(unlabel_record(containerd_, name, pin_labels));
    if (!contains(name, "sha256:")) released.push_back(name);
  }
  return released;
}

}  // namespace podstage
