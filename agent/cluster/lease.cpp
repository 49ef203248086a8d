#include "cluster/lease.h"

#include "addons/objects.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

const std::string leases_path = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
constexpr std::chrono::seconds lease_duration{45};
// A try may take 20 s, and the holder must have stopped before another server can begin.
constexpr std::chrono::seconds renewal_deadline{15};

}  // namespace

Result<bool> LeaderLease::write(const std::stop_token& stop) {
  Json lease = TRY(client_.get(leases_path + '/' + name_, stop));
  const bool is_new = lease.is_null();
  if (is_new) lease = bare_object("coordination.k8s.io/v1", "Lease", "kube-system", name_);
  const std::string version = text_at(lease, "/metadata/resourceVersion");
  if (std::exchange(seen_version_, version) != version) seen_at_ = clock_.now();
  Json& spec = lease["spec"];
  if (!spec.is_object()) spec = Json::object();
  const std::string holder = text_at(spec, "/holderIdentity");
  std::string now = format_time(clock_.wall_time());
  now.insert(now.size() - 1, ".000000");
  if (holder != identity_) {
    if (!holder.empty() && clock_.now() < seen_at_ + std::chrono::seconds(spec.value("leaseDurationSeconds", 0)))
      return false;
    spec.update({{"acquireTime", now}, {"leaseTransitions", spec.value("leaseTransitions", -1) + 1}});
  }
  spec.update({{"holderIdentity", identity_}, {"leaseDurationSeconds", lease_duration.count()}, {"renewTime", now}});
  const HttpResponse response = TRY(
      client_.send({is_new ? "POST" : "PUT", is_new ? leases_path : leases_path + '/' + name_, go_json(lease)}, stop));
  if (!response.ok()) return fail(ErrorKind::refused, api_message(response));
  seen_version_ = text_at(parse_json(response.body, {}).value_or(Json()), "/metadata/resourceVersion");
  return true;
}

bool LeaderLease::contend(const std::stop_token& stop) {
  const auto began = clock_.now();
  if (const auto written = catching([&] { return write(stop); }))
    renewed_at_ = *written ? std::optional{began} : std::nullopt;
  return renewed_at_ && clock_.now() < *renewed_at_ + renewal_deadline;
}

void LeaderLease::release() {
  if (!std::exchange(renewed_at_, std::nullopt)) return;
  const Json change{{"metadata", {{"resourceVersion", seen_version_}}}, {"spec", {{"holderIdentity", ""}}}};
  std::ignore = client_.send({"PATCH", leases_path + '/' + name_, go_json(change), "application/merge-patch+json",
                              std::chrono::milliseconds(500)},
                             {});
}

}  // namespace podstage
