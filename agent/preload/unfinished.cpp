#include "preload/inventory.h"
#include "preload/keeper.h"
#include "preload/private_containerd.h"

namespace podstage {

std::vector<NeededImage> needed_images(const NodeConfig&) { return {}; }
Result<PreloadReport> preload(const PreloadJob&, const std::stop_token&) {
  return fail("preloading is not written yet");
}
void log_report(const PreloadReport&, const PreloadReport*) {}
const InventoryImage* Inventory::find(const Reference&) const { return nullptr; }
Result<Inventory> take_inventory(const Root&, const NodeConfig&, Search, const std::stop_token&) { return Inventory{}; }
Result<std::vector<Reference>> images_beside_runtime(const Root&, const Layout&, const Reference&,
                                                     const std::stop_token&) {
  return std::vector<Reference>{};
}
Result<std::unique_ptr<ImageKeeper>> ImageKeeper::start(EventLoop&, const Root&, const NodeConfig&, Callback) {
  return fail("watching images is not written yet");
}
void ImageKeeper::passed(const Result<PreloadReport>&) {}
struct PrivateContainerd::Running {};
PrivateContainerd::PrivateContainerd(PrivateContainerd&&) noexcept = default;
PrivateContainerd& PrivateContainerd::operator=(PrivateContainerd&&) noexcept = default;
PrivateContainerd::~PrivateContainerd() = default;
Result<std::optional<PrivateContainerd>> PrivateContainerd::start_if_needed(const Root&, const NodeConfig&,
                                                                            const Registries&, const std::stop_token&) {
  return fail("starting containerd is not written yet");
}

}  // namespace podstage
