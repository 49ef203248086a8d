#include "peers/containerd/events.h"

#include "oci/names.h"
#include "peers/containerd/channel.h"

namespace podstage {

void follow_image_losses(const Containerd& containerd, const std::function<void(Loss)>& on_loss) {
  wire::Subscribe request;
  for (const char* topic : {"/images/delete", "/images/update", "/content/delete"}) {
    request.add_filters(fmt::format(R"(namespace=="k8s.io",topic=="{}")", topic));
  }
  Call call(containerd.channel(), "/containerd.services.events.v1.Events/Subscribe", /*limit=*/std::nullopt);
  call.send(request, /*is_last=*/true);
  for (wire::Event event; call.receive(event);) {
    if (event.topic() == "/content/delete") {
      on_loss(Loss::blob);
    } else if (!has_labels(from_wire(event.payload().value().labels()), pin_labels)) {
      on_loss(Loss::image);
    }
  }
}

}  // namespace podstage
