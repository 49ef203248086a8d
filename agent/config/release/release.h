#pragma once

#include "config/release/reference.h"

namespace podstage {

// v1.34.10+rke2r1 is {34, 10, 1}.
struct Version {
  int minor = 0;
  int patch = 0;
  int revision = 1;

  [[nodiscard]] std::string text() const;  // v1.34.10+rke2r1
  [[nodiscard]] std::string tag() const;   // v1.34.10-rke2r1
  auto operator<=>(const Version&) const = default;
};

// Takes either spelling, with or without the "v".
[[nodiscard]] Result<Version> parse_version(std::string_view text);

// An RKE2 release and its default images, all on Docker Hub.
struct Release {
  Version version;
  Reference runtime;
  Reference kubernetes;
  Reference etcd;
  Reference pause;
  Reference cloud_provider;
  Reference service_lb;
  Reference helm_job;
  bool operator==(const Release&) const = default;
};

// From the compiled-in table. The error names the nearest release that it has.
[[nodiscard]] Result<Release> find_release(const Version& version);
[[nodiscard]] Release default_release();
// The table's own, or else its last before that version.
[[nodiscard]] Release nearest_release(const Version& version);
// Known without the table.
[[nodiscard]] Reference runtime_reference(const Version& version);
// For a release that the table lacks: `images` are those of one archive or official list, which must hold its runtime.
[[nodiscard]] Result<Release> release_from_images(const Version& version, const std::vector<Reference>& images);

}  // namespace podstage
