#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <set>

#include "peers/kubernetes/client.h"

namespace podstage {

// How far a task has come. Objects are named as in "ConfigMap kube-system/coredns".
struct ClusterReport {
  Strings applied;
  std::vector<Error> waiting;  // Normal for a while: no answer, the Node is not registered, a kind is not served yet.
  std::vector<Error> failed;   // The API refused it, or a file is not valid.
  Strings helm_charts;         // Not applied, as the cluster has no Helm controller. Trying again does not help.
  std::set<std::string> settled;  // The place and name of each object that needs no other attempt.
  std::set<std::string> retried;  // Of each that has failed in a way that may pass.

  [[nodiscard]] bool is_complete() const { return waiting.empty() && retried.empty(); }
};

// One attempt at some objects, in which one object's failure stops no other. It skips those that `report` has as
// settled, and files each outcome there.
class ObjectWriter {
 public:
  ObjectWriter(const KubeClient& client, ClusterReport& report, std::stop_token stop)
      : client_(client), report_(report), stop_(std::move(stop)) {}

  // The object of the same kind and name as the cluster has it; null if there is none.
  [[nodiscard]] Result<nlohmann::json> find(const nlohmann::json& object);
  // Server-side apply.
  void apply(const nlohmann::json& object, const std::optional<Origin>& origin);

 private:
  struct Resource {
    std::string plural;
    bool namespaced = false;
  };
  using Kinds = std::map<std::string, Resource>;

  [[nodiscard]] Result<Kinds> discover(const std::string& group_path) const;
  // Empty if the API does not serve the object's kind.
  [[nodiscard]] Result<std::optional<std::string>> path_of(const nlohmann::json& object);

  const KubeClient& client_;
  ClusterReport& report_;
  std::stop_token stop_;
  std::map<std::string, Result<Kinds>> served_;  // By the path of the group and version.
};

// "ConfigMap kube-system/coredns"
[[nodiscard]] std::string object_name(const nlohmann::json& object);
[[nodiscard]] bool is_helm_object(const nlohmann::json& object);
// Files the answer to a change of `name`.
void record_answer(ClusterReport& report, const std::string& name, const std::optional<Origin>& origin,
                   const Result<HttpResponse>& answer);

}  // namespace podstage
