#pragma once

#include "base/net/http.h"
#include "peers/s3/keys.h"

namespace podstage {

// Adds the headers of AWS's signature, version 4. The URL must be encoded as url_encode() does it, its query must be
// sorted and have `=` after each name, and the names of the headers must be in lower case.
void sign_for_s3(HttpRequest& request, const S3Keys& keys, const std::string& region, WallClock::time_point now);

}  // namespace podstage
