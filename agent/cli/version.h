#pragma once

namespace podstage {

// See packaging/version.
extern const char* const podstage_version;

}  // namespace podstage
