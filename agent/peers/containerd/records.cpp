#include "peers/containerd/records.h"

#include "peers/containerd/channel.h"

namespace podstage {
namespace {

std::string images_method(std::string_view name) {
  return fmt::format("/containerd.services.images.v1.Images/{}", name);
}

ImageRecord image_record(const wire::Image& image) {
  const wire::Descriptor& target = image.target();
  return {{target.media_type(), target.digest(), static_cast<std::uint64_t>(target.size())}, from_wire(image.labels())};
}

}  // namespace

Result<ImageRecords> list_records(const Containerd& containerd) {
  const Channel& channel = containerd.channel();
  wire::ImageList reply;
  TRY(channel.check(channel.call(images_method("List"), wire::Empty{}, &reply), "list containerd's images"));
  ImageRecords records;
  for (const wire::Image& image : reply.images()) records[image.name()] = image_record(image);
  return records;
}

Result<std::optional<ImageRecord>> find_record(const Containerd& containerd, const std::string& name) {
  const Channel& channel = containerd.channel();
  wire::ImageMessage reply;
  const CallStatus status = channel.call(images_method("Get"), named(name), &reply);
  if (status.not_found()) return std::optional<ImageRecord>{};
  TRY(channel.check(status, fmt::format("look up {}", name)));
  return std::optional{image_record(reply.image())};
}

Result<> put_record(const Containerd& containerd, const std::string& name, const ImageRecord& record) {
  const Channel& channel = containerd.channel();
  wire::ImageMessage request;
  wire::Image& image = *request.mutable_image();
  image.set_name(name);
  to_wire(record.target, *image.mutable_target());
  to_wire(record.labels, *image.mutable_labels());
  CallStatus status = channel.call(images_method("Create"), request);
  if (status.already_exists()) {
    request.mutable_mask()->add_paths("target");
    mask_labels(record.labels, *request.mutable_mask());
    status = channel.call(images_method("Update"), request);
  }
  return channel.check(status, fmt::format("record {}", name));
}

Result<> unlabel_record(const Containerd& containerd, const std::string& name, const Labels& labels) {
  const Channel& channel = containerd.channel();
  wire::ImageMessage request;
  request.mutable_image()->set_name(name);
  request.mutable_image()->mutable_target();  // The mask leaves it out, but containerd 2 crashes without one.
  mask_labels(labels, *request.mutable_mask());
  const CallStatus status = channel.call(images_method("Update"), request);
  return status.not_found() ? Result<>{} : channel.check(status, fmt::format("unpin {}", name));
}

}  // namespace podstage
