#include "node/pki/api_access.h"

#include "node/pki/catalog.h"

namespace podstage {

KubeClient api_client(Http& http, const Root& root, const NodeConfig& config, const fs::path& stem) {
  const auto& server = config.settings.server;
  return {http,
          api_url(config.is_server() || !server ? config.loopback().text() : server->host),
          {.ca_files = {root / (config.layout().agent() / "server-ca.crt")},
           .certificate_file = root / certificate_name(stem.native()),
           .key_file = root / key_name(stem.native())}};
}

}  // namespace podstage
