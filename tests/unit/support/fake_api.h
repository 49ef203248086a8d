#pragma once

#include "base/json.h"
#include "base/net/http.h"
#include "support/eventually.h"

namespace podstage::test {

// As much of an API server as the cluster tasks use. A request for an object with "slow" in its name
// times out.
class FakeApi final : public Http {
 public:
  struct Cluster {
    bool is_up = true;
    std::string node_uid = "first";              // Empty while the Node is not registered.
    std::map<std::string, std::string> patches;  // The last patch, or new object, of each name.
    int watches = 0;                             // Of this node's Node, that are open.
    Json other_nodes = Json::array();
    Strings addons;
    Strings deleted;
  };
  Shared<Cluster> cluster;

  [[nodiscard]] std::string patch_of(const std::string& name) const { return cluster.get().patches[name]; }
  Result<HttpResponse> send(const HttpRequest& request, const std::stop_token& stop) override;

 private:
  [[nodiscard]] Result<HttpResponse> watch_own_node(const HttpRequest& request, const std::stop_token& stop);
};

}  // namespace podstage::test
