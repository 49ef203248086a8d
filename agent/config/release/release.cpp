#include "config/release/release.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "config/release/tables.h"

namespace podstage {
namespace {

struct ReleaseImage {
  Reference Release::*member;
  std::string_view repository;
  bool starts_node = true;  // An archive that is cut down to a site's needs may lack the others.
};

// In the order of the table's columns, which hold the tags.
constexpr std::array release_images{
    ReleaseImage{&Release::kubernetes, "rancher/hardened-kubernetes"},
    ReleaseImage{&Release::etcd, "rancher/hardened-etcd"},
    ReleaseImage{&Release::pause, "rancher/mirrored-pause"},
    ReleaseImage{&Release::cloud_provider, "rancher/rke2-cloud-provider"},
    ReleaseImage{&Release::service_lb, "rancher/klipper-lb", /*starts_node=*/false},
    ReleaseImage{&Release::helm_job, "rancher/klipper-helm", /*starts_node=*/false},
};

Reference on_docker_hub(std::string_view repository, std::string tag) {
  return {.registry = std::string(docker_hub), .repository = std::string(repository), .tag = std::move(tag)};
}

}  // namespace

std::string Version::text() const { return fmt::format("v1.{}.{}+rke2r{}", minor, patch, revision); }
std::string Version::tag() const { return fmt::format("v1.{}.{}-rke2r{}", minor, patch, revision); }

Result<Version> parse_version(std::string_view text) {
  static const RE2 pattern(R"(v?1\.(\d+)\.(\d+)[+-]rke2r(\d+))");
  Version version;
  if (RE2::FullMatch(text, pattern, &version.minor, &version.patch, &version.revision)) return version;
  return fail(fmt::format("{:?} is not an RKE2 release", text),
              fmt::format("write it in full, such as {}", default_release_name));
}

Reference runtime_reference(const Version& version) { return on_docker_hub("rancher/rke2-runtime", version.tag()); }

Release nearest_release(const Version& version) {
  std::optional<Version> nearest;
  Strings cells;
  for (const std::string& row : split_lines(release_table)) {
    const auto known = parse_version(row.substr(0, row.find('\t')));
    if (known &&
        (!nearest || *known <= version || (known->minor == version.minor && nearest->minor != version.minor))) {
      nearest = *known;
      cells = split(row, '\t');
    }
  }
  Release release{.version = nearest.value_or(version), .runtime = runtime_reference(nearest.value_or(version))};
  for (std::size_t column = 0; const ReleaseImage& image : release_images) {
    release.*image.member = on_docker_hub(image.repository, cells.at(++column));
  }
  return release;
}

Result<Release> find_release(const Version& version) {
  Release release = nearest_release(version);
  if (release.version == version) return release;
  return fail(fmt::format("release {} is not in podstage's table", version.text()),
              fmt::format("the nearest is {}; for a newer release, put its rke2-images archive or list in agent/images",
                          release.version.text()));
}

Release default_release() { return find_release(parse_version(default_release_name).value()).value(); }

Result<Release> release_from_images(const Version& version, const std::vector<Reference>& images) {
  // A mirror's copy has the registry's prefix before the repository.
  const auto tag_of = [&](std::string_view repository, std::string_view tag_start) -> Result<std::string> {
    for (const Reference& image : images) {
      if (image.repository.ends_with(repository) && !image.tag.empty() && image.tag.starts_with(tag_start)) {
        return image.tag;
      }
    }
    return fail(fmt::format("the images of release {} lack {}", version.text(), repository),
                "put that release's rke2-images or rke2-images-core archive, or its list, in agent/images");
  };
  Release release{.version = version, .runtime = runtime_reference(version)};
  TRY(tag_of(release.runtime.repository, version.tag()));
  for (const auto& [member, repository, starts_node] : release_images) {
    const std::string tag_start = member == &Release::kubernetes ? version.tag() : "";
    const Result<std::string> tag = tag_of(repository, tag_start);
    if (!tag && starts_node) return fail(tag.error());
    release.*member = tag ? on_docker_hub(repository, *tag) : nearest_release(version).*member;
  }
  return release;
}

}  // namespace podstage
