#pragma once

#include "base/layout.h"
#include "base/root.h"
#include "node/pki/x509.h"

// When a node's certificate is replaced, on a server and on a worker.
namespace podstage {

// Nodes that were built together must not restart their programs together, so each has its own moment within 30 days.
[[nodiscard]] WallClock::time_point renewal_time(const Certificate& certificate, const std::string& node);
// `certificate rotate` retires keys. Each then counts as missing, so a crash or a stopped service only delays its
// successor.
[[nodiscard]] Result<> retire_keys(const Root& root, const Layout& layout, const Strings& keys);
[[nodiscard]] bool is_retired_key(const Root& root, const Layout& layout, std::string_view key);

// Empty if the certificate can stay.
[[nodiscard]] std::string reason_to_issue(const Certificate& certificate, const Subject& subject,
                                          const Certificate& authority, const std::string& node,
                                          WallClock::time_point now);

}  // namespace podstage
