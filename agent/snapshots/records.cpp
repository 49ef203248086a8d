#include "snapshots/records.h"

#include <set>

#include "base/files.h"
#include "base/json.h"
#include "config/settings/labels.h"
#include "node/pods/document.h"
#include "snapshots/folder.h"
#include "snapshots/s3.h"
#include "snapshots/standing.h"

namespace podstage {
namespace {

const std::string records_path = "/apis/k3s.cattle.io/v1/etcdsnapshotfiles";
const std::string storage_label = "etcd.rke2.cattle.io/snapshot-storage-node";
constexpr std::chrono::hours failure_lifetime{24};

// RKE2 replaces it with its own, which lists the fields.
Json record_definition() {
  Json columns;
  for (const auto& [name, field] : KeyValues{{"SnapshotName", "spec.snapshotName"},
                                             {"Node", "spec.nodeName"},
                                             {"Location", "spec.location"},
                                             {"Size", "status.size"},
                                             {"CreationTime", "status.creationTime"}}) {
    columns.push_back({{"name", name}, {"type", "string"}, {"jsonPath", '.' + field}});
  }
  const Json schema{{"type", "object"}, {"x-kubernetes-preserve-unknown-fields", true}};
  const Json version{{"name", "v1"},
                     {"served", true},
                     {"storage", true},
                     {"schema", {{"openAPIV3Schema", schema}}},
                     {"additionalPrinterColumns", columns}};
  return {{"metadata", {{"name", "etcdsnapshotfiles.k3s.cattle.io"}}},
          {"spec",
           {{"group", "k3s.cattle.io"},
            {"scope", "Cluster"},
            {"names", {{"kind", "ETCDSnapshotFile"}, {"plural", "etcdsnapshotfiles"}}},
            {"versions", Json::array({version})}}}};
}

// RKE2 gives the same copy the same name.
std::string record_name(const Snapshot& snapshot, bool in_s3, const std::string& node) {
  constexpr std::size_t longest = 240;
  std::string name = to_lower(snapshot.name);
  if (!is_valid_node_name(name) || name.size() > longest) {
    name = fmt::format("etcd-snapshot-{}-{}{}", split(node, '.').front(), WallClock::to_time_t(snapshot.time),
                       name.ends_with(".zip") ? ".zip" : "");
  }
  return fmt::format("{}-{}-{}", in_s3 ? "s3" : "local", name, sha256_hex(node + snapshot.location).substr(0, 6));
}

Json record_of(const Snapshot& snapshot, const SnapshotBucket::Notes& notes, const S3Settings* s3) {
  Json record{
      {"apiVersion", "k3s.cattle.io/v1"},
      {"kind", "ETCDSnapshotFile"},
      {"metadata",
       {{"name", record_name(snapshot, s3 != nullptr, notes.node)},
        {"labels", {{storage_label, s3 != nullptr ? "s3" : notes.node}}}}},
      {"spec", {{"snapshotName", snapshot.name}, {"nodeName", notes.node}, {"location", snapshot.location}}},
      {"status",
       {{"creationTime", format_time(snapshot.time)}, {"size", fmt::to_string(snapshot.size)}, {"readyToUse", true}}}};
  if (!notes.token_hash.empty())
    record["metadata"]["annotations"]["etcd.rke2.cattle.io/snapshot-token-hash"] = notes.token_hash;
  if (const auto metadata = parse_json(notes.metadata, {}); metadata && metadata->is_object())
    record["spec"]["metadata"] = *metadata;
  if (s3 == nullptr) return record;
  record["spec"]["s3"] = {{"endpoint", s3->endpoint}, {"skipSSLVerify", s3->skip_verify},
                          {"bucket", s3->bucket},     {"region", s3->region},
                          {"prefix", s3->folder},     {"insecure", s3->insecure}};
  return record;
}

class RecordKeeper {
 public:
  explicit RecordKeeper(const SnapshotSite& site) : site_(site) {}

  Result<Result<>> run() {
    const Json list = TRY(site_.api.get(records_path, site_.stop));
    if (list.is_null()) {
      TRY(change({"POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", record_definition().dump()}));
      return fail(ErrorKind::unreachable, "the Kubernetes API does not serve ETCDSnapshotFile yet");
    }
    records_ = value_at(list, "/items");
    Json times{{"etcd.rke2.cattle.io/local-snapshots-timestamp", format_time(now_)}};
    TRY(add_files());
    TRY(drop_outdated());
    const auto bucket = SnapshotBucket::open(site_);
    const Result<> remote = !bucket ? fail(bucket.error()) : *bucket ? match_bucket(**bucket) : Result<>{};
    if (remote && *bucket) times["etcd.rke2.cattle.io/s3-snapshots-timestamp"] = format_time(now_);
    TRY(add_failure(bucket && *bucket ? (*bucket)->objects().settings() : site_.settings().s3.value_or(S3Settings{})));
    TRY(change({"PATCH", "/api/v1/nodes/" + url_encode(node_), Json{{"metadata", {{"annotations", times}}}}.dump(),
                "application/merge-patch+json"}));
    return Result<Result<>>(tl::in_place, remote);
  }

 private:
  // What is there already, or has gone already, is fine.
  [[nodiscard]] Result<> change(const ApiCall& call) const {
    return in_context("cannot record the snapshots in the cluster", site_.api.change(call, site_.stop));
  }

  [[nodiscard]] Result<> add(const Json& record) const { return change({"POST", records_path, pretty_json(record)}); }

  // RKE2's finalizer would keep it for ever in a cluster that has no RKE2 server left.
  [[nodiscard]] Result<> drop(const Json& record) const {
    const std::string path = records_path + '/' + text_at(record, "/metadata/name");
    TRY(change({"PATCH", path, R"({"metadata": {"finalizers": null}})", "application/merge-patch+json"}));
    return change({"DELETE", path});
  }

  static std::string storage_of(const Json& record) {
    return text_at(record, "/metadata/labels/etcd.rke2.cattle.io~1snapshot-storage-node");
  }
  [[nodiscard]] bool is_older(const Json& record, Duration age) const {
    return parse_time(text_at(record, "/metadata/creationTimestamp")) < now_ - age;
  }
  [[nodiscard]] bool has_record(const Snapshot& snapshot, const std::string& storage) const {
    return std::ranges::any_of(records_, [&](const Json& record) {
      return storage_of(record) == storage && text_at(record, "/spec/location") == snapshot.location;
    });
  }

  [[nodiscard]] Result<> add_files() const {
    const SnapshotFolder folder(site_.root, site_.config);
    for (const Snapshot& file : TRY(folder.list())) {
      if (!has_record(file, node_))
        TRY(add(record_of(file, {node_, site_.token_hash(), read_file(folder.metadata_of(file.name), mib).value_or("")},
                          nullptr)));
    }
    return {};
  }

  [[nodiscard]] Result<> add_failure(const S3Settings& s3) const {
    const auto failure = read_failure(site_.root, site_.config.layout());
    if (!failure || failure->time < now_ - failure_lifetime) return {};
    Json record =
        record_of({.name = failure->name, .time = failure->time}, {node_}, failure->is_upload ? &s3 : nullptr);
    record["status"].update({{"readyToUse", false},
                             {"error", {{"time", format_time(failure->time)}, {"message", failure->error.problem}}}});
    return add(record);
  }

  [[nodiscard]] Result<> drop_outdated() const {
    std::set<std::string> places{"s3", node_};
    const Json servers = TRY(site_.api.get("/api/v1/nodes?labelSelector=node-role.kubernetes.io/etcd", site_.stop));
    for (const Json& server : value_at(servers, "/items")) places.insert(text_at(server, "/metadata/name"));
    for (const Json& record : records_) {
      constexpr std::string_view scheme = "file://";
      const std::string location = text_at(record, "/spec/location");
      const bool file_is_gone = storage_of(record) == node_ && location.starts_with(scheme) &&
                                !path_exists(site_.root / location.substr(scheme.size()));
      const bool has_expired = value_at(record, "/status/error").is_object() && is_older(record, failure_lifetime);
      if (file_is_gone || has_expired || !places.contains(storage_of(record)) || is_being_deleted(record))
        TRY(drop(record));
    }
    return {};
  }

  // The records were read first, so one that another server has just added is not taken for outdated.
  [[nodiscard]] Result<> match_bucket(const SnapshotBucket& bucket) const {
    const Snapshots objects = TRY(bucket.list());
    for (const Snapshot& object : objects) {
      if (!has_record(object, "s3"))
        TRY(add(record_of(object, TRY(bucket.notes_on(object.name)), &bucket.objects().settings())));
    }
    for (const Json& record : records_) {
      const std::string location = text_at(record, "/spec/location");
      const bool is_of_this_folder = location == bucket.objects().location(text_at(record, "/spec/snapshotName"));
      if (is_of_this_folder && std::ranges::count(objects, location, &Snapshot::location) == 0) TRY(drop(record));
    }
    return {};
  }

  const SnapshotSite& site_;
  const std::string& node_ = site_.config.host.node_name;
  const WallClock::time_point now_ = WallClock::now();
  Json records_;
};

}  // namespace

Result<Result<>> update_snapshot_records(const SnapshotSite& site) { return RecordKeeper(site).run(); }

}  // namespace podstage
