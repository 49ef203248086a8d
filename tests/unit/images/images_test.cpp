#include "oci/archive.h"
#include "oci/names.h"
#include "support/checks.h"

namespace podstage::test {
namespace {

// Blobs in memory.
struct Blobs {
  std::map<std::string, std::string> content;

  Descriptor add(std::string_view type, const std::string& text) {
    content[digest_of(text)] = text;
    return {std::string(type), digest_of(text), text.size()};
  }

  Descriptor add_index(const Descriptor& child) {
    return add(media_type::oci_index, fmt::format(R"({{"manifests":[{{"mediaType":"{}","digest":"{}","size":{}}}]}})",
                                                  child.media_type, child.digest, child.size));
  }

  [[nodiscard]] BlobSource source() const {
    return {[this](const std::string& digest) {
              return content.contains(digest) ? std::optional<std::uint64_t>{content.at(digest).size()} : std::nullopt;
            },
            [this](const Descriptor& document) { return Result<std::string>{content.at(document.digest)}; }};
  }
};

}  // namespace

TEST_CASE("An image must agree with its descriptors and its config", "[images]") {
  Blobs blobs;
  const Descriptor layer = blobs.add(media_type::docker_layer, "layer");
  const std::string config = fmt::format(R"({{"rootfs":{{"diff_ids":["{}"]}}}})", layer.digest);
  Manifest manifest{blobs.add(media_type::docker_config, config), {layer}};
  const auto resolve = [&](int indexes) {
    Descriptor target = blobs.add(media_type::docker_manifest, docker_manifest_text(manifest));
    while (indexes-- > 0) target = blobs.add_index(target);
    return resolve_image(target, blobs.source());
  };

  SECTION("it may lie below eight indexes, and no more") {
    CHECK(must(resolve(8)).id == digest_of(config));
    CHECK_THAT(error_of(resolve(9)), Contains("nested more than 8 deep"));
  }
  SECTION("a size is wrong") {
    manifest.layers[0].size = 6;
    CHECK_THAT(error_of(resolve(0)), Contains("has 5 bytes, not the 6"));
  }
  SECTION("a layer is not in the config") {
    manifest.layers.push_back(layer);
    CHECK_THAT(error_of(resolve(0)), Contains("it has 2 layers, but its config lists 1"));
  }
  SECTION("a digest is a path") {
    manifest.layers[0].digest = "sha256:../../other";
    CHECK_THAT(error_of(resolve(0)), Contains("is not a SHA-256 digest"));
  }
}

TEST_CASE("Only some member names promise a digest", "[images]") {
  const std::string hex(64, 'a');
  for (const std::string& name : {"./blobs/sha256/" + hex, "sha256:" + hex, hex + ".json", hex + ".tar.gz"}) {
    CHECK(promised_digest(name) == "sha256:" + hex);
  }
  CHECK(promised_digest(hex + "/layer.tar").empty());
}

TEST_CASE("An image from an extra registry does not get its prefix twice", "[images]") {
  const Reference image = must(parse_reference("r.test/mirror/rancher/x:1"));
  CHECK(record_names(image, "", {"r.test/mirror"}) == Strings{"r.test/mirror/rancher/x:1"});
}

TEST_CASE("A list in UTF-16 is refused with the cause", "[images]") {
  const ImageList list = parse_image_list(std::string("\xff\xfer\0e\0", 6), "site.txt");
  CHECK(list.images.empty());
  CHECK_THAT(describe(list.problem.value()), Contains("site.txt: the list is saved as UTF-16"));
}

}  // namespace podstage::test
