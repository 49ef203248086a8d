#include "oci/manifest.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"

namespace podstage {
namespace {

// Go writes an empty list or map as null.
const Json& member_or_null(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

std::string text_or_empty(const Json& object, const char* key) {
  const Json& value = member_or_null(object, key);
  return value.is_null() ? "" : value.get<std::string>();
}

Strings texts_or_empty(const Json& object, const char* key) {
  const Json& value = member_or_null(object, key);
  return value.is_null() ? Strings{} : value.get<Strings>();
}

Result<> require_digest(const std::string& text, const std::string& name) {
  if (is_digest(text)) return {};
  return fail_at({name}, fmt::format("{} is not a SHA-256 digest",
                                     Json(text.substr(0, 80)).dump(-1, ' ', true, Json::error_handler_t::replace)));
}

Result<Descriptor> read_descriptor(const Json& json, const std::string& name) {
  Descriptor descriptor{text_or_empty(json, "mediaType"), json.at("digest"), json.at("size")};
  TRY(require_digest(descriptor.digest, name));
  return descriptor;
}

Platform read_platform(const Json& json) {
  return {text_or_empty(json, "os"), text_or_empty(json, "architecture"), text_or_empty(json, "variant")};
}

std::string descriptor_text(const Descriptor& descriptor) {
  return fmt::format(R"({{"mediaType":"{}","digest":"{}","size":{}}})", descriptor.media_type, descriptor.digest,
                     descriptor.size);
}

}  // namespace

bool is_digest(std::string_view text) {
  return text.size() == 71 && text.starts_with("sha256:") &&
         text.find_first_not_of("0123456789abcdef", 7) == std::string_view::npos;
}

std::string digest_of(std::string_view bytes) { return "sha256:" + sha256_hex(bytes); }

bool Descriptor::is_index() const {
  return media_type == media_type::oci_index || media_type == media_type::docker_index;
}

bool Descriptor::is_manifest() const {
  return media_type == media_type::oci_manifest || media_type == media_type::docker_manifest;
}

bool Descriptor::is_config() const {
  return media_type == media_type::oci_config || media_type == media_type::docker_config;
}

bool Descriptor::is_layer() const {
  return media_type.starts_with("application/vnd.oci.image.layer.") ||
         media_type.starts_with("application/vnd.docker.image.rootfs.");
}

bool Manifest::has_image_types() const {
  return config.is_config() && std::ranges::all_of(layers, &Descriptor::is_layer);
}

Platform native_platform() {
#if defined(__x86_64__)
  return {"linux", "amd64"};
#elif defined(__aarch64__)
  return {"linux", "arm64"};
#else
#error "RKE2 exists for amd64 and arm64 only"
#endif
}

bool Platform::is_native() const {
  const Platform native = native_platform();
  const std::string_view kernel_name = native.architecture == "amd64" ? "x86_64" : "aarch64";
  const std::string_view base_variant = native.architecture == "amd64" ? "v1" : "v8";
  return (os.empty() || os == native.os) &&
         (architecture.empty() || architecture == native.architecture || architecture == kernel_name) &&
         (variant.empty() || variant == base_variant);
}

std::string Platform::text() const {
  return fmt::format("{}/{}{}{}", os, architecture, variant.empty() ? "" : "/", variant);
}

Result<std::vector<IndexEntry>> parse_index(std::string_view text, const std::string& name) {
  return decode_json(text, name, [&](const Json& json) -> Result<std::vector<IndexEntry>> {
    std::vector<IndexEntry> entries;
    for (const Json& item : json.at("manifests")) {
      IndexEntry entry;
      entry.descriptor = TRY(read_descriptor(item, name));
      entry.platform = read_platform(member_or_null(item, "platform"));
      const Json& annotations = member_or_null(item, "annotations");
      entry.name = text_or_empty(annotations, "io.containerd.image.name");
      if (entry.name.empty()) entry.name = text_or_empty(annotations, "org.opencontainers.image.ref.name");
      entries.push_back(std::move(entry));
    }
    return entries;
  });
}

Result<Manifest> parse_manifest(std::string_view text, const std::string& name) {
  return decode_json(text, name, [&](const Json& json) -> Result<Manifest> {
    Manifest manifest;
    manifest.config = TRY(read_descriptor(json.at("config"), name));
    for (const Json& layer : member_or_null(json, "layers")) {
      manifest.layers.push_back(TRY(read_descriptor(layer, name)));
    }
    return manifest;
  });
}

Result<ImageConfig> parse_image_config(std::string_view text, const std::string& name) {
  return decode_json(text, name, [&](const Json& json) -> Result<ImageConfig> {
    ImageConfig config{read_platform(json)};
    if (!json.contains("rootfs")) return config;
    config.diff_ids = texts_or_empty(json["rootfs"], "diff_ids");
    for (const std::string& diff_id : *config.diff_ids) TRY(require_digest(diff_id, name));
    return config;
  });
}

Result<std::vector<SavedImage>> parse_saved_images(std::string_view text) {
  return decode_json(text, "manifest.json", [](const Json& json) -> Result<std::vector<SavedImage>> {
    std::vector<SavedImage> images;
    for (const Json& item : json.get_ref<const Json::array_t&>()) {
      images.push_back({texts_or_empty(item, "RepoTags"), item.at("Config"), texts_or_empty(item, "Layers")});
    }
    return images;
  });
}

std::string docker_manifest_text(const Manifest& manifest) {
  Strings layers;
  std::ranges::transform(manifest.layers, std::back_inserter(layers), descriptor_text);
  return fmt::format(R"({{"schemaVersion":2,"mediaType":"{}","config":{},"layers":[{}]}})", media_type::docker_manifest,
                     descriptor_text(manifest.config), join(layers, ","));
}

}  // namespace podstage
