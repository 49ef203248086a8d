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
  ImageRecords records = TRY(list_records(containerd));
  open_ = std::make_unique<Open>(containerd, std::move(records), extra_registries(job.config.settings));
  is_open_ = true;
  return {};
}

void ImportTarget::announce() {
  const std::scoped_lock lock(mutex_);
  for (const NeededImage& image : job.needed) {
    if (pins().is_pinned(image.reference) && announced_.insert(image.reference).second && job.on_image) {
      job.on_image(image.reference);
    }
  }
}

}  // namespace podstage
