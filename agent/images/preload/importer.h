#pragma once

#include "images/preload/preload.h"
#include "images/preload/private_containerd.h"

namespace podstage {

enum class ContainerdSource {
  unit,       // Someone else has started it.
  as_needed,  // If none answers, a private one runs for as long as the importer lives.
};

// The boundary to containerd's images. For one thread.
class ImageImporter {
 public:
  virtual ~ImageImporter() = default;
  // See preload().
  [[nodiscard]] virtual Result<PreloadReport> run(const PreloadJob& job, const std::stop_token& stop) = 0;
  // Until a containerd answers on the job's socket.
  [[nodiscard]] virtual Result<> reach_containerd(const PreloadJob& job, ContainerdSource source,
                                                  const std::stop_token& stop) = 0;
};

class ContainerdImporter final : public ImageImporter {
 public:
  Result<PreloadReport> run(const PreloadJob& job, const std::stop_token& stop) override { return preload(job, stop); }
  Result<> reach_containerd(const PreloadJob& job, ContainerdSource source, const std::stop_token& stop) override;

 private:
  std::optional<PrivateContainerd> private_containerd_;
};

}  // namespace podstage
