#pragma once

#include <map>
#include <set>

#include "addons/ownership.h"
#include "peers/kubernetes/client.h"

namespace podstage {

// "ConfigMap kube-system/coredns"
[[nodiscard]] std::string object_name(const Json& object);

// "apps/v1, Kind=Deployment"; "/v1, Kind=Secret"
[[nodiscard]] std::string kind_text(const Json& object);

// An object that has only what names it.
[[nodiscard]] Json bare_object(std::string_view api_version, std::string_view kind, std::string_view space,
                               std::string_view name);

// Objects of any kind in the API. It remembers which kinds are served, so it is for one thread and one attempt.
class Objects {
 public:
  Objects(const KubeClient& client, std::stop_token stop) : client_(client), stop_(std::move(stop)) {}

  // The cluster's object of the same kind and name; null if there is none.
  [[nodiscard]] Result<Json> find(const Json& object);

  // Creates it, or merges it into the cluster's. Any status is a response; 404 also means that there is no such kind.
  [[nodiscard]] Result<HttpResponse> apply(const Json& object, Duration timeout = std::chrono::seconds(10));

  // The same, and a refusal is an error.
  [[nodiscard]] Result<> require(const Json& object);

  // A merge patch. A missing object is fine.
  [[nodiscard]] Result<> patch(const Json& object, const Json& changes, std::string_view subresource = {});

  // A missing one is fine. In the foreground, it stays until all that it owns has gone.
  enum class Removal { background, foreground };
  [[nodiscard]] Result<> remove(const Json& object, Removal removal = Removal::background);

  // Deletes the set's objects of these kinds, in every namespace, but for `wanted`. Returns their names.
  [[nodiscard]] Result<Strings> prune(const ObjectSet& set, const std::set<std::string>& kinds,
                                      const std::vector<Json>& wanted);

 private:
  struct Resource {
    std::string group_path;
    std::string plural;
    bool namespaced = false;
  };

  // Null if the API does not serve the object's kind.
  [[nodiscard]] Result<const Resource*> resource_of(const Json& object);
  // Empty in that case.
  [[nodiscard]] Result<fs::path> path_of(const Json& object);
  [[nodiscard]] Result<HttpResponse> create(const fs::path& path, const Json& object, Duration timeout,
                                            std::string_view query = {});
  [[nodiscard]] Result<> change(const Json& object, std::string_view verb, const ApiCall& call);

  const KubeClient& client_;
  std::stop_token stop_;
  std::map<std::string, std::map<std::string, Resource>> served_;  // By apiVersion, and then by kind.
};

// The items of a collection, whole or with `metadata_of_list`. None if the API has no such kind.
[[nodiscard]] Result<std::vector<Json>> list_objects(const KubeClient& client, const std::string& path,
                                                     const std::stop_token& stop,
                                                     const char* accept = "application/json");

// What the API says of a refused change, without a Secret's values, which it may quote.
[[nodiscard]] std::string refusal_of(const std::string& name, const HttpResponse& response);

}  // namespace podstage
