#include "base/json.h"
#include "cluster/task.h"
#include "cluster/views.h"

namespace podstage {

Result<> keep_api_addresses(const Attempt& attempt) {
  const auto on_change = [&](KubeClient::Change /*change*/, const Json& slice) -> Result<> {
    std::set<std::string> addresses;
    for (const HostPort& server : ApiEndpoints::read(slice).servers) addresses.insert(server.text());
    EtcdEntry entry{"rke2/apiaddresses"};
    for (const EtcdEntry& found : TRY(attempt.etcd.own->list(entry.key, attempt.stop))) {
      if (found.key == entry.key) entry = found;
    }
    const auto stored = decode_json(entry.value, entry.key, [](const Json& list) -> Result<std::set<std::string>> {
      return list.get<std::set<std::string>>();
    });
    if (addresses.empty() || stored == addresses) return {};
    entry.value = Json(addresses).dump();
    return attempt.etcd.own->replace(entry, attempt.stop);
  };
  attempt.publish();
  return attempt.client.watch({ApiEndpoints::selection().collection, "kubernetes"}, on_change, attempt.stop);
}

}  // namespace podstage
