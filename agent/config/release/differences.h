#pragma once

#include <algorithm>
#include <array>

#include "config/release/release.h"

// What differs between RKE2's releases, as data.
namespace podstage {

// The first release of each minor that has a change. Later minors have it from their start, earlier ones never.
class Since {
 public:
  constexpr Since(std::initializer_list<Version> firsts) : count_(firsts.size()) {
    std::copy(firsts.begin(), firsts.end(), firsts_.begin());
  }

  [[nodiscard]] constexpr bool covers(const Version& version) const {
    for (std::size_t i = 0; i < count_; ++i) {
      if (firsts_[i].minor == version.minor) return version >= firsts_[i];
    }
    return version.minor > firsts_[count_ - 1].minor;
  }

 private:
  std::array<Version, 4> firsts_;
  std::size_t count_;
};

namespace since {
inline constexpr Since etcd_socket_options{{30, 12}, {31, 8}, {32, 4}};
inline constexpr Since structured_auth_config{{32, 4}};
inline constexpr Since controller_serving_certificates{{30, 13}, {31, 9}, {32, 5}, {33, 1}};
inline constexpr Since ports_and_own_probes{{31, 12}, {32, 8}, {33, 4}};
inline constexpr Since short_lived_cis_tokens{{31, 14}, {32, 10}, {33, 6}, {34, 2}};
inline constexpr Since compliance_operator_exempt{{32, 13, 2}, {33, 10}, {34, 6}, {35, 3}};
inline constexpr Since cis_operator_not_exempt{{33, 10}, {34, 6}, {35, 3}};
inline constexpr Since etcd_startup_probe_again{{33, 13}, {34, 9}, {35, 6}, {36, 2}};
inline constexpr Since apiserver_without_cloud_provider{{33, 0}};
inline constexpr Since no_creation_timestamp{{34, 0}};
inline constexpr Since prime_chart_value{{33, 10}, {34, 6}, {35, 3}};
inline constexpr Since helm_job_knows_revision{{33, 11}, {34, 7}, {35, 4}};
inline constexpr Since helm_job_labels_release{{33, 13, 2}, {34, 10}, {35, 7}, {36, 3}};
inline constexpr Since traefik_by_default{{36, 0}};
inline constexpr Since chart_values_by_annotation_only{{36, 0}};
inline constexpr Since cloud_controller_beside_providers{{36, 0}};
inline constexpr Since ovirt_provider{{36, 0}};
}  // namespace since

}  // namespace podstage
