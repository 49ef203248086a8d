#include "peers/containerd/content.h"

#include <fcntl.h>
#include <re2/re2.h>

#include "base/files.h"
#include "content.grpc.pb.h"
#include "peers/containerd/channel.h"

namespace podstage {
namespace {

namespace content_api = containerd::services::content::v1;

constexpr std::string_view content_store = "io.containerd.content.v1.content";
constexpr std::size_t upload_piece = 2 * mib;
// Every piece gets a reply. Waiting for each would halve the rate; never reading them would stall the stream.
constexpr int unanswered_pieces = 2;

StoredBlob stored_blob(const content_api::Blob& blob) {
  return {static_cast<std::uint64_t>(blob.size()), from_wire(blob.labels())};
}

// A hard link in containerd's content store, which goes again unless containerd adopts it.
class Placement {
 public:
  Placement() = default;
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement() { withdraw(); }

  // Fails only if the data cannot be synced. A link that cannot be made leaves the blob to be streamed.
  Result<> offer(const BlobFile& file, const Fd& data, const fs::path& containerd_root, Sync sync) {
    if (!path_exists(containerd_root / content_store)) return {};
    if (::fchmod(data.get(), 0444) != 0 || (sync == Sync::first && ::fsync(data.get()) != 0))
      return path_failure("sync", file.path);
    const fs::path link = blob_path(containerd_root, file.digest);
    TRY(make_directories(link.parent_path()));
    if (::link(file.path.c_str(), link.c_str()) != 0) return {};
    link_ = link;
    return sync == Sync::first ? sync_directory(link.parent_path()) : Result<>{};
  }

  void withdraw() {
    if (!link_.empty()) ::unlink(std::exchange(link_, {}).c_str());
  }
  bool keep() { return !std::exchange(link_, {}).empty(); }

 private:
  fs::path link_;
};

// Stops early, without an error, if the call ends.
Result<> stream_data(grpc::ClientReaderWriter<content_api::Upload, content_api::UploadReply>& call,
                     const BlobFile& file, const Fd& data) {
  content_api::Upload piece;
  content_api::UploadReply reply;
  piece.set_action(content_api::Upload::WRITE);
  std::uint64_t offset = 0;
  for (int sent = 1; offset < file.size; ++sent) {
    std::string& bytes = *piece.mutable_data();
    bytes.resize(std::min<std::uint64_t>(upload_piece, file.size - offset));
    const ssize_t count = TEMP_FAILURE_RETRY(::read(data.get(), bytes.data(), bytes.size()));
    if (count <= 0) return os_failure(count < 0 ? errno : EIO, fmt::format("read {}", file.path));
    bytes.resize(static_cast<std::size_t>(count));
    piece.set_offset(static_cast<std::int64_t>(offset));
    offset += bytes.size();
    if (!call.Write(piece) || (sent > unanswered_pieces && !call.Read(&reply))) break;
  }
  return {};
}

}  // namespace

bool has_known_layout(const Containerd& containerd) {
  static const RE2 tested(R"(^v?(1\.[67]|2\.[0-3])\.)");
  return RE2::PartialMatch(containerd.version(), tested);
}

fs::path blob_path(const fs::path& containerd_root, const std::string& digest) {
  return containerd_root / content_store / "blobs/sha256" / hex_of(digest);
}

Result<StoredBlobs> list_blobs(const Containerd& containerd) {
  const Channel& channel = containerd.channel();
  CallContext context(channel, channel.timeout);
  const auto call = content_api::Content::Stub(channel.connection).List(&context, {});
  StoredBlobs blobs;
  for (content_api::BlobList reply; call->Read(&reply);) {
    for (const content_api::Blob& blob : reply.blobs()) blobs[blob.digest()] = stored_blob(blob);
  }
  TRY(channel.check(call->Finish(), "list containerd's blobs"));
  return blobs;
}

Result<std::optional<StoredBlob>> find_blob(const Containerd& containerd, const std::string& digest) {
  const Channel& channel = containerd.channel();
  content_api::BlobMessage reply;
  const grpc::Status status = channel.call(&content_api::Content::Stub::Info, named(digest), &reply);
  if (is_not_found(status)) return std::optional<StoredBlob>{};
  TRY(channel.check(status, fmt::format("look up blob {}", digest)));
  return std::optional{stored_blob(reply.blob())};
}

Result<std::map<std::string, std::uint64_t>> list_downloads(const Containerd& containerd) {
  const Channel& channel = containerd.channel();
  content_api::DownloadList reply;
  TRY(channel.check(channel.call(&content_api::Content::Stub::ListStatuses, {}, &reply),
                    "list containerd's downloads"));
  std::map<std::string, std::uint64_t> downloads;
  for (const auto& download : reply.downloads()) {
    // A pull calls it "layer-sha256:...".
    const std::size_t digest = download.name().find("sha256:");
    if (digest != std::string::npos) downloads[download.name().substr(digest)] = download.offset();
  }
  return downloads;
}

Result<> label_blob(const Containerd& containerd, const std::string& digest, const Labels& labels) {
  if (labels.empty()) return {};  // An empty mask would replace them all.
  const Channel& channel = containerd.channel();
  content_api::BlobMessage request;
  request.mutable_blob()->set_digest(digest);
  *request.mutable_blob()->mutable_labels() = to_wire(labels);
  mask_labels(labels, *request.mutable_mask());
  return channel.check(channel.call(&content_api::Content::Stub::Update, request),
                       fmt::format("label blob {}", digest));
}

Result<> remove_blob(const Containerd& containerd, const std::string& digest) {
  const Channel& channel = containerd.channel();
  const grpc::Status status = channel.call(&content_api::Content::Stub::Delete, named(digest));
  return is_not_found(status) ? Result<>{} : channel.check(status, fmt::format("remove blob {}", digest));
}

Result<Ingested> ingest_blob(const Lease& lease, const BlobFile& file, const Labels& labels,
                             const std::optional<fs::path>& containerd_root, Sync sync) {
  const Channel& channel = lease.client().channel();
  const Fd data = TRY(open_file(file.path, O_RDONLY));
  Placement placement;
  if (containerd_root) TRY(placement.offer(file, data, *containerd_root, sync));

  content_api::Upload request;
  request.set_name(fmt::format("{}-{}", channel.lease, hex_of(file.digest)));
  request.set_digest(file.digest);
  request.set_size(static_cast<std::int64_t>(file.size));
  CallContext context(channel, transfer_timeout);
  const auto call = content_api::Content::Stub(channel.connection).Write(&context);
  bool placed = false;
  if (content_api::UploadReply start; call->Write(request) && call->Read(&start)) {
    // containerd says that it has all the bytes if it found the file. From here on its collector spares that file.
    if (start.offset() == request.size()) {
      placed = placement.keep();
    } else {
      placement.withdraw();
      TRY(stream_data(*call, file, data));
    }
    request.set_action(content_api::Upload::COMMIT);
    request.set_offset(request.size());
    *request.mutable_labels() = to_wire(labels);
    call->WriteLast(request, {});
  }
  // The status comes only after every reply has been taken.
  for (content_api::UploadReply ignored; call->Read(&ignored);) {
  }
  const grpc::Status status = call->Finish();
  if (already_exists(status)) {
    placement.keep();
    TRY(label_blob(lease.client(), file.digest, labels));
    return Ingested::was_there;
  }
  TRY(channel.check(status, fmt::format("store blob {}", file.digest)));
  return placed ? Ingested::placed : Ingested::streamed;
}

}  // namespace podstage
