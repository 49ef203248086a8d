#include "oci/image.h"

#include <set>

namespace podstage {
namespace {

constexpr int deepest_index = 8;

Labels references_to(const std::vector<Descriptor>& children) {
  Labels labels;
  std::map<std::string_view, int> counts;
  for (const Descriptor& child : children) {
    const std::string_view kind = child.is_config()     ? "config"
                                  : child.is_manifest() ? "m."
                                  : child.is_layer()    ? "l."
                                                        : "";
    const int number = counts[kind]++;
    const std::string suffix = child.is_config() && number == 0 ? "" : std::to_string(number);
    labels[fmt::format("containerd.io/gc.ref.content.{}{}", kind, suffix)] = child.digest;
  }
  return labels;
}

class Resolver {
 public:
  explicit Resolver(const BlobSource& source) : source_(source) {}

  // `candidate`: no index above it says that it is for another platform.
  Result<> visit(const Descriptor& blob, bool candidate, int depth) {
    if (depth > deepest_index) return fail(fmt::format("its indexes are nested more than {} deep", deepest_index));
    if (!TRY(is_present(blob)) || !seen_.emplace(blob.digest, candidate).second) return {};
    std::vector<Descriptor> children;
    if (blob.is_index()) {
      for (const IndexEntry& entry : TRY(parse_index(TRY(read(blob)), blob.digest))) {
        // Attestations are listed for the platform unknown/unknown.
        if (!entry.platform.is_native() && entry.platform.os != "unknown") saw(ImageContent::Kind::foreign_image);
        TRY(visit(entry.descriptor, candidate && entry.platform.is_native(), depth + 1));
        children.push_back(entry.descriptor);
      }
    } else if (blob.is_manifest()) {
      const Manifest manifest = TRY(parse_manifest(TRY(read(blob)), blob.digest));
      if (candidate && content_.id.empty() && manifest.has_image_types()) TRY(consider(manifest));
      children.push_back(manifest.config);
      children.insert(children.end(), manifest.layers.begin(), manifest.layers.end());
      for (const Descriptor& child : children) {
        if (TRY(is_present(child))) add({child});
      }
    }
    add({blob, references_to(children)});
    return {};
  }

  Result<> require(const Descriptor& blob) const {
    if (!TRY(is_present(blob))) return fail(fmt::format("blob {} is missing", blob.digest));
    return {};
  }

  ImageContent take() { return std::move(content_); }

 private:
  void saw(ImageContent::Kind kind) { content_.kind = std::max(content_.kind, kind); }

  void add(ImageBlob blob) {
    if (added_.insert(blob.descriptor.digest).second) content_.blobs.push_back(std::move(blob));
  }

  Result<bool> is_present(const Descriptor& blob) const {
    const auto size = source_.size_of(blob.digest);
    if (size && *size != blob.size) {
      return fail(fmt::format("blob {} has {} bytes, not the {} stated for it", blob.digest, *size, blob.size));
    }
    return size.has_value();
  }

  Result<std::string> read(const Descriptor& document) const {
    TRY(require(document));
    if (document.size > largest_document) {
      return fail(fmt::format("document {} is larger than the limit of 20 MiB", document.digest));
    }
    return source_.read(document);
  }

  // Takes the manifest as this node's image, if its config is for this platform.
  Result<> consider(const Manifest& manifest) {
    const ImageConfig config = TRY(parse_image_config(TRY(read(manifest.config)), manifest.config.digest));
    if (!config.diff_ids) return {};
    saw(ImageContent::Kind::foreign_image);
    if (!config.platform.has_native_architecture()) return {};
    if (config.diff_ids->size() != manifest.layers.size()) {
      return fail(
          fmt::format("it has {} layers, but its config lists {}", manifest.layers.size(), config.diff_ids->size()));
    }
    std::string chain_id;
    for (std::size_t number = 0; number < manifest.layers.size(); ++number) {
      const Descriptor& layer = manifest.layers[number];
      const std::string& diff_id = (*config.diff_ids)[number];
      TRY(require(layer));
      if (layer.is_plain_layer() && layer.digest != diff_id) {
        return fail(fmt::format("layer {} has the wrong digest: {} instead of {}", number + 1, layer.digest, diff_id));
      }
      chain_id = chain_id.empty() ? diff_id : digest_of(fmt::format("{} {}", chain_id, diff_id));
      content_.layers.push_back({layer, diff_id, chain_id});
    }
    content_.id = manifest.config.digest;
    saw(ImageContent::Kind::image);
    return {};
  }

  const BlobSource& source_;
  std::set<std::pair<std::string, bool>> seen_;
  std::set<std::string> added_;
  ImageContent content_;
};

}  // namespace

std::uint64_t ImageContent::unpacked_size() const {
  constexpr std::uint64_t usual_compression = 3;
  std::uint64_t size = 0;
  for (const ImageLayer& layer : layers) {
    size += layer.descriptor.size * (layer.descriptor.is_plain_layer() ? 1 : usual_compression);
  }
  return size;
}

Result<ImageContent> resolve_image(const Descriptor& target, const BlobSource& source) {
  Resolver resolver(source);
  TRY(resolver.require(target));
  TRY(resolver.visit(target, /*candidate=*/true, /*depth=*/0));
  return resolver.take();
}

}  // namespace podstage
