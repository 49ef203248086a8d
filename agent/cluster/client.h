#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "base/net/http.h"
#include "cluster/objects.h"

namespace podstage {

// The Kubernetes API as one user sees it, for one attempt.
class KubeClient {
 public:
  // `certificate_stem` is a node path without ".crt" or ".key".
  KubeClient(const Root& root, const NodeConfig& config, const fs::path& certificate_stem, std::stop_token stop);

  // After one request without an answer, the rest fail at once.
  [[nodiscard]] Result<HttpResponse> send(std::string method, const std::string& path, std::string body = {},
                                          std::string content_type = "application/json");
  // The path of an object, or nothing if the API does not serve its kind.
  [[nodiscard]] Result<std::optional<std::string>> path_of(const nlohmann::json& object);
  // The object of the same kind and name as the cluster has it; null if there is none.
  [[nodiscard]] Result<nlohmann::json> find(const nlohmann::json& object);
  // Server-side apply; the outcome goes into the report.
  void apply(const nlohmann::json& object, const std::optional<Origin>& origin, ClusterReport& report);

 private:
  struct Resource {
    std::string plural;
    bool namespaced = false;
  };
  using Kinds = std::map<std::string, Resource>;
  [[nodiscard]] Result<Kinds> discover(const std::string& group_path);

  HttpRequest base_;
  std::stop_token stop_;
  std::optional<Error> unreachable_;
  std::map<std::string, Kinds> served_;  // By the path of the group and version.
};

// The parts of apply_cluster_objects().
void apply_access_rules(KubeClient& client, ClusterReport& report);
void apply_manifests(KubeClient& client, const Root& root, const NodeConfig& config, ClusterReport& report);
void label_node(KubeClient& client, const NodeConfig& config, ClusterReport& report);

// "ConfigMap kube-system/coredns"
[[nodiscard]] std::string object_name(const nlohmann::json& object);
[[nodiscard]] bool is_helm_object(const nlohmann::json& object);
// For ClusterReport::settled. Objects of two API groups may have the same kind and name.
[[nodiscard]] std::string object_key(const std::string& name, const std::optional<Origin>& origin = {});
// Files the answer to a change of `name` under applied, waiting or failed.
void record_answer(ClusterReport& report, const std::string& name, const std::optional<Origin>& origin,
                   const Result<HttpResponse>& answer);

}  // namespace podstage
