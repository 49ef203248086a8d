#include "base/json.h"
#include "cluster/node_annotations.h"
#include "cluster/task.h"
#include "members/quorum.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

constexpr const char* etcd_finalizer = "wrangler.cattle.io/managed-etcd-controller";

// So that another machine can take the name.
Result<> delete_node_password(const Attempt& attempt, const Json& node) {
  const std::string name = url_encode(text_at(node, "/metadata/name"));
  return attempt.client.change(
      {"DELETE", fmt::format("/api/v1/namespaces/kube-system/secrets/{}.node-password.rke2", name)}, attempt.stop);
}

// With the version, the API refuses this if another controller has changed the Node meanwhile. The watch then has it
// again.
Result<> change_node(const Attempt& attempt, const Json& node, Json metadata) {
  metadata["resourceVersion"] = node.at("metadata").at("resourceVersion");
  return attempt.client.change({"PATCH", "/api/v1/nodes/" + url_encode(text_at(node, "/metadata/name")),
                                Json{{"metadata", metadata}}.dump(), "application/merge-patch+json"},
                               attempt.stop);
}

enum class Removal { done, is_last_voter, left_to_others };

// Only the member whose name and address both match.
Result<Removal> remove_member_of(const Attempt& attempt, const Json& node, std::string_view reason) {
  const std::string name = annotation_of(node, annotation::etcd_name);
  const auto address = parse_address(annotation_of(node, annotation::etcd_address));
  if (!attempt.config.runs(Component::etcd) || name.empty() || !address) return Removal::done;
  const EtcdMembers members = TRY(attempt.etcd.own->members(EtcdClient::View::agreed, attempt.stop));
  for (const EtcdMember& member : members) {
    if (member.name != name || parse_address(host_of(member)) != address) continue;
    if (!member.is_learner && count_voters(members) == 1) return Removal::is_last_voter;
    // Without its member, this server could not tell the API.
    if (text_at(node, "/metadata/name") == attempt.config.host.node_name) return Removal::left_to_others;
    relieve_leader(attempt.etcd, members, member, attempt.stop);
    TRY(attempt.etcd.own->remove_member(member.id, attempt.stop));
    attempt.reporter.info(event::member_changed, fmt::format("removed the etcd member {}, as {}", name, reason));
  }
  return Removal::done;
}

Result<> follow_removal_request(const Attempt& attempt, const Json& node) {
  const std::string name = annotation_of(node, annotation::etcd_name);
  const Removal removal = TRY(remove_member_of(attempt, node, "its Node has asked for that"));
  Json annotations{{annotation::etcd_remove, nullptr}};
  if (removal == Removal::left_to_others) return {};
  if (removal == Removal::is_last_voter) {
    attempt.reporter.warning(event::member_changed,
                             {.problem = fmt::format("the etcd member {} stays, as it is the last one", name),
                              .remedy = "join another server first"});
  } else if (!name.empty()) {
    annotations.update(
        {{annotation::etcd_removed, name}, {annotation::etcd_name, nullptr}, {annotation::etcd_address, nullptr}});
  }
  return change_node(attempt, node, {{"annotations", annotations}});
}

Result<> finalize(const Attempt& attempt, const Json& node, const Strings& finalizers) {
  Strings others;
  for (const std::string& finalizer : finalizers) {
    if (finalizer == "wrangler.cattle.io/node") {
      TRY(delete_node_password(attempt, node));
    } else if (finalizer == "wrangler.cattle.io/cisnetworkpolicy-node") {
      continue;  // keep_host_network_policies() sees the Node go.
    } else if (finalizer != etcd_finalizer ||
               TRY(remove_member_of(attempt, node, "its Node was deleted")) == Removal::left_to_others) {
      others.push_back(finalizer);
    }
  }
  return others == finalizers ? Result<>{} : change_node(attempt, node, {{"finalizers", others}});
}

Result<> tend_node(const Attempt& attempt, const Json& node) {
  const std::string name = text_at(node, "/metadata/name");
  Strings finalizers = node.at("metadata").value("finalizers", Strings{});
  if (is_being_deleted(node))
    return in_context("cannot finish deleting the Node " + name, finalize(attempt, node, finalizers));
  if (!attempt.config.runs(Component::etcd)) return {};
  if (to_lower(annotation_of(node, annotation::etcd_remove)) == "true")
    return in_context("cannot remove the etcd member of " + name, follow_removal_request(attempt, node));
  if (annotation_of(node, annotation::etcd_name).empty() || has_item(finalizers, etcd_finalizer)) return {};
  finalizers.emplace_back(etcd_finalizer);
  return change_node(attempt, node, {{"finalizers", finalizers}});
}

}  // namespace

// An RKE2 server may do the same at the same time, which does no harm.
Result<> finalize_nodes(const Attempt& attempt) {
  const auto on_change = [&](KubeClient::Change change, const Json& node) -> Result<> {
    return change == KubeClient::Change::deleted ? Result<>{} : tend_node(attempt, node);
  };
  attempt.publish();
  return attempt.client.watch({.collection = "/api/v1/nodes", .metadata_only = true}, on_change, attempt.stop);
}

}  // namespace podstage
