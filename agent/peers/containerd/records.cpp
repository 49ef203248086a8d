#include "peers/containerd/records.h"

#include "images.grpc.pb.h"
#include "peers/containerd/channel.h"

namespace podstage {
namespace {

namespace images_api = containerd::services::images::v1;

ImageRecord image_record(const images_api::Image& image) {
  const wire::Descriptor& target = image.target();
  return {{target.media_type(), target.digest(), static_cast<std::uint64_t>(target.size())}, from_wire(image.labels())};
}

}  // namespace

Result<ImageRecords> list_records(const Containerd& containerd) {
  const Channel& channel = containerd.channel();
  images_api::ImageList reply;
  TRY(channel.check(channel.call(&images_api::Images::Stub::List, {}, &reply), "list containerd's images"));
  ImageRecords records;
  for (const images_api::Image& image : reply.images()) records[image.name()] = image_record(image);
  return records;
}

Result<> put_record(const Containerd& containerd, const std::string& name, const ImageRecord& record) {
  const Channel& channel = containerd.channel();
  images_api::ImageMessage request;
  images_api::Image& image = *request.mutable_image();
  image.set_name(name);
  *image.mutable_target() = to_wire(record.target);
  *image.mutable_labels() = to_wire(record.labels);
  grpc::Status status = channel.call(&images_api::Images::Stub::Create, request);
  if (already_exists(status)) {
    request.mutable_mask()->add_paths("target");
    mask_labels(record.labels, *request.mutable_mask());
    status = channel.call(&images_api::Images::Stub::Update, request);
  }
  return channel.check(status, fmt::format("record {}", name));
}

Result<> unlabel_record(const Containerd& containerd, const std::string& name, const Labels& labels) {
  const Channel& channel = containerd.channel();
  images_api::ImageMessage request;
  request.mutable_image()->set_name(name);
  request.mutable_image()->mutable_target();  // The mask leaves it out, but containerd 2 crashes without one.
  mask_labels(labels, *request.mutable_mask());
  const grpc::Status status = channel.call(&images_api::Images::Stub::Update, request);
  return is_not_found(status) ? Result<>{} : channel.check(status, fmt::format("unpin {}", name));
}

}  // namespace podstage
