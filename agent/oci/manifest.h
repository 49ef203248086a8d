#pragma once

#include <cstdint>

#include "base/result.h"

// The JSON documents of an image, in their OCI and Docker spellings. No I/O.
namespace podstage {

// Of an index, a manifest or a config. containerd has the same limit.
inline constexpr std::size_t largest_document = 20UL * 1024 * 1024;

namespace media_type {
inline constexpr std::string_view oci_index = "application/vnd.oci.image.index.v1+json";
inline constexpr std::string_view oci_manifest = "application/vnd.oci.image.manifest.v1+json";
inline constexpr std::string_view oci_config = "application/vnd.oci.image.config.v1+json";
inline constexpr std::string_view docker_index = "application/vnd.docker.distribution.manifest.list.v2+json";
inline constexpr std::string_view docker_manifest = "application/vnd.docker.distribution.manifest.v2+json";
inline constexpr std::string_view docker_config = "application/vnd.docker.container.image.v1+json";
inline constexpr std::string_view docker_layer = "application/vnd.docker.image.rootfs.diff.tar";
inline constexpr std::string_view docker_gzip_layer = "application/vnd.docker.image.rootfs.diff.tar.gzip";
}  // namespace media_type

// "sha256:" and 64 lower-case hex digits, so that it is safe in a path.
[[nodiscard]] bool is_digest(std::string_view text);
[[nodiscard]] std::string digest_of(std::string_view bytes);
[[nodiscard]] inline std::string hex_of(const std::string& digest) { return digest.substr(digest.find(':') + 1); }

struct Descriptor {
  std::string media_type;
  std::string digest;
  std::uint64_t size = 0;

  [[nodiscard]] bool is_index() const;
  [[nodiscard]] bool is_manifest() const;
  [[nodiscard]] bool is_config() const;
  [[nodiscard]] bool is_layer() const;
  [[nodiscard]] bool is_plain_layer() const { return is_layer() && media_type.ends_with(".tar"); }
  bool operator==(const Descriptor&) const = default;
};

// What is not stated is empty, and fits any node.
struct Platform {
  std::string os;
  std::string architecture;
  std::string variant;

  // For choosing among an index's entries: the variant must be one that every such processor runs.
  [[nodiscard]] bool is_native() const;
  // For an image's own config, whose variant containerd does not look at.
  [[nodiscard]] bool has_native_architecture() const { return Platform{os, architecture}.is_native(); }
  [[nodiscard]] std::string text() const;  // linux/arm64/v8
};

[[nodiscard]] Platform native_platform();

struct IndexEntry {
  Descriptor descriptor;
  Platform platform;
  std::string name;  // From its annotations, in an archive's index.json.
};

struct Manifest {
  Descriptor config;
  std::vector<Descriptor> layers;

  // As opposed to a signature, an attestation, a chart or a file.
  [[nodiscard]] bool has_image_types() const;
};

struct ImageConfig {
  Platform platform;
  // The digests of the layers without their compression. An artifact's config has no such list.
  std::optional<Strings> diff_ids;
};

// `name` is for the error message. Every digest in the result passes is_digest().
[[nodiscard]] Result<std::vector<IndexEntry>> parse_index(std::string_view text, const std::string& name);
[[nodiscard]] Result<Manifest> parse_manifest(std::string_view text, const std::string& name);
[[nodiscard]] Result<ImageConfig> parse_image_config(std::string_view text, const std::string& name);

// One image in the manifest.json of `docker save`.
struct SavedImage {
  Strings tags;
  std::string config;  // This and the layers are names in the archive.
  Strings layers;
};

[[nodiscard]] Result<std::vector<SavedImage>> parse_saved_images(std::string_view text);
// The manifest that containerd makes up for a saved image, byte for byte, so that the digests agree.
[[nodiscard]] std::string docker_manifest_text(const Manifest& manifest);

}  // namespace podstage
