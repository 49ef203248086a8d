#pragma once

#include "base/environment.h"
#include "base/root.h"

namespace podstage {

// Without an access key, requests are not signed.
struct S3Keys {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
};

// For a node whose settings have none: those in AWS's credentials file, else those of the machine's IAM role.
[[nodiscard]] S3Keys find_s3_keys(const Root& root, const Environment& environment);

}  // namespace podstage
