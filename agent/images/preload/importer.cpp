#include "images/preload/importer.h"

#include "peers/containerd/client.h"

namespace podstage {

Result<> ContainerdImporter::reach_containerd(const PreloadJob& job, ContainerdSource source,
                                              const std::stop_token& stop) {
  const fs::path socket = job.root / job.config.runtime_socket();
  if (source == ContainerdSource::unit) {
    TRY(Containerd::connect(socket, stop, {.wait_for_start = std::chrono::seconds(30)}));
    return {};
  }
  if (private_containerd_ && Containerd::connect(socket, stop)) return {};
  if (stop.stop_requested()) return interrupted();
  private_containerd_.reset();
  private_containerd_ = TRY(PrivateContainerd::start_if_needed(job.root, job.config, job.registries, stop));
  return {};
}

}  // namespace podstage
