#include "helm/releases.h"

#include "addons/objects.h"
#include "helm/job.h"
#include "node/pods/document.h"

namespace podstage {

Result<std::vector<Revision>> revisions_for(const KubeClient& client, const Json& job, const std::stop_token& stop) {
  const std::string kind = job_variable(job, "HELM_DRIVER") == "configmap" ? "ConfigMap" : "Secret";
  const std::string space = job_variable(job, "TARGET_NAMESPACE");
  const std::string path = fmt::format("/api/v1/namespaces/{}/{}s?labelSelector={}", url_encode(space), to_lower(kind),
                                       url_encode("owner=helm,name=" + job_variable(job, "NAME")));
  std::vector<Revision> revisions;
  for (const Json& record : TRY(list_objects(client, path, stop, metadata_of_list))) {
    const Json labels = value_at(record, "/metadata/labels");
    revisions.push_back({parse_integer<int>(text_at(labels, "/version")).value_or(0), text_at(labels, "/status"),
                         labels.value(config_hash_key, ""),
                         bare_object("v1", kind, space, text_at(record, "/metadata/name"))});
  }
  std::ranges::sort(revisions, {}, &Revision::number);
  return revisions;
}

}  // namespace podstage
