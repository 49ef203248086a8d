#pragma once

#include "base/files.h"
#include "base/net/http.h"
#include "transport/tls.h"

namespace podstage {

inline constexpr std::size_t largest_request_head = 16 * kib;
inline constexpr std::size_t largest_request_body = 16 * kib;

// As it came in. Nothing but the certificate has been checked.
struct IncomingRequest {
  std::string method;
  std::string target;
  HttpHeaders headers;  // In lower case. Of repeated ones, the first.
  std::string body;
  PeerCertificate certificate;

  // Empty if there is none.
  [[nodiscard]] std::string header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

struct Reply {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain";
};

}  // namespace podstage
