#include "images/import/target.h"

#include "images/folder/archives.h"
#include "peers/containerd/lease.h"

namespace podstage {

std::optional<fs::path> ImportTarget::containerd_root() const {
  if (!job.config.owns_containerd()) return std::nullopt;
  return job.root / job.config.layout().containerd_root();
}

fs::path ImportTarget::spool_folder() const {
  return containerd_root().value_or(job.root / job.config.layout().state()) / "podstage-spool";
}

bool ImportTarget::is_needed(const NamedImage& image) const {
  return std::ranges::any_of(
      job.needed, [&](const NeededImage& needed) { return provides(image, needed.reference, job.config.settings); });
}

Result<> ImportTarget::open() {
  if (job.on_runtime) TRY(job.on_runtime(job.config.runtime_folder()));
  const Containerd containerd = TRY(Containerd::connect(job.root / job.config.runtime_socket(), stop));
  TRY(Lease::remove_abandoned(containerd));
  TRY(unsynced_.remove_doubtful(containerd));
  ImageRecords records = TRY(list_records(containerd));
  open_ = std::make_unique<Open>(containerd, std::move(records), extra_registries(job.config.settings));
  is_open_ = true;
  return {};
}

void ImportTarget::announce() {
  for (const NeededImage& image : job.needed) {
    if (pins().is_pinned(image.reference)) announce(image.reference);
  }
}

Result<> ImportTarget::offer(const NamedImage& image) {
  if (!TRY(pins().record_early(image))) return {};
  for (const NeededImage& needed : job.needed) {
    if (provides(image, needed.reference, job.config.settings)) announce(needed.reference);
  }
  return {};
}

void ImportTarget::announce(const Reference& image) {
  const std::scoped_lock lock(mutex_);
  if (announced_.insert(image).second && job.on_image) job.on_image(image);
}

}  // namespace podstage
