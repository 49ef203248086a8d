#include "peers/containerd/events.h"

#include "events.grpc.pb.h"
#include "oci/names.h"
#include "peers/containerd/channel.h"

namespace podstage {

void follow_image_losses(const Containerd& containerd, const std::function<void(Loss)>& on_loss) {
  namespace events_api = containerd::services::events::v1;
  events_api::Subscription request;
  for (const char* topic : {"/images/delete", "/images/update", "/content/delete"}) {
    request.add_filters(fmt::format(R"(namespace=="k8s.io",topic=="{}")", topic));
  }
  CallContext context(containerd.channel(), /*limit=*/std::nullopt);
  const auto call = events_api::Events::Stub(containerd.channel().connection).Subscribe(&context, request);
  for (events_api::Event event; call->Read(&event);) {
    if (event.topic() == "/content/delete") {
      on_loss(Loss::blob);
    } else if (!has_labels(from_wire(event.payload().value().labels()), pin_labels)) {
      on_loss(Loss::image);
    }
  }
}

}  // namespace podstage
