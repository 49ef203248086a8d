#include "images/import/job.h"

namespace podstage {

std::vector<NeededImage> needed_images(const NodeConfig& config) {
  std::vector<NeededImage> images{{config.pause_image(), "pause"}};
  for (const Component component : config.components()) {
    images.push_back({config.image(component), std::string(name_of(component))});
  }
  return images;
}

}  // namespace podstage
