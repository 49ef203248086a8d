#pragma once

#include <functional>

#include "peers/containerd/client.h"

namespace podstage {

enum class Loss { image, blob };

// Calls back when an image or a blob is deleted, or an image is left without its pins.
// Blocks, at no cost, until the connection breaks or a stop is requested.
void follow_image_losses(const Containerd& containerd, const std::function<void(Loss)>& on_loss);

}  // namespace podstage
