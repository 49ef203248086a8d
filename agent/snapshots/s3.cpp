#include "snapshots/s3.h"

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "config/settings/keys.h"
#include "images/registry/authorities.h"
#include "images/registry/routes.h"
#include "node/pods/document.h"
#include "snapshots/folder.h"

namespace podstage {
namespace {

const std::string note_header = "x-amz-meta-rke2-";

std::string metadata_key(const std::string& name) { return ".metadata/" + name; }

Result<Json> require_object(const SnapshotSite& site, const std::string& kind, const std::string& name) {
  const std::string path = fmt::format("/api/v1/namespaces/kube-system/{}s/{}", to_lower(kind), url_encode(name));
  const auto object = site.api.get(path, site.stop);
  if (object && !object->is_null()) return object;
  return fail({site.config.settings.origin("etcd-s3-config-secret"),
               fmt::format("cannot read the {} kube-system/{} with the S3 settings: {}", kind, name,
                           object ? "it does not exist" : object.error().problem),
               "create it; while the Kubernetes API is down, give the settings as flags such as --etcd-s3-bucket"});
}

// Its authorities come as PEM text.
Result<S3Settings> settings_in_secret(const SnapshotSite& site, const S3Settings& given) {
  const Json secret = TRY(require_object(site, "Secret", given.config_secret));
  const auto value_of_key = [&](const std::string& key) {
    return std::string(trim(from_base64(text_at(secret, "/data/" + key)).value_or("")));
  };
  S3Settings settings = S3Settings::read([&](const std::string& key) {
    if (std::string text = value_of_key(key); !text.empty()) return text;
    return key == "etcd-s3-retention" ? fmt::to_string(given.retention) : std::string(find_key(key)->fallback);
  });
  if (const std::string name = value_of_key("etcd-s3-endpoint-ca-name"); !name.empty()) {
    const Json map = TRY(require_object(site, "ConfigMap", name));
    for (const Json& text : value_at(map, "/data")) settings.endpoint_ca += '\n' + text_at(text, "");
    for (const Json& text : value_at(map, "/binaryData"))
      settings.endpoint_ca += '\n' + from_base64(text_at(text, "")).value_or("");
  }
  return settings;
}

Result<HttpTls> tls_for_s3(const SnapshotSite& site, const S3Settings& settings) {
  constexpr std::string_view pem_mark = "-----BEGIN";
  HttpTls tls{.verify = !settings.skip_verify};
  if (contains(settings.endpoint_ca, pem_mark)) {
    tls.ca_text = settings.endpoint_ca;
    return tls;
  }
  for (const std::string& word : split(settings.endpoint_ca, ' ')) {
    const std::string decoded = from_base64(word).value_or("");
    if (!word.empty()) tls.ca_text += (contains(decoded, pem_mark) ? decoded : TRY(read_file(site.root / word))) + '\n';
  }
  if (tls.ca_text.empty()) tls.ca_files = system_authorities(site.root, site.config.environment);
  return tls;
}

}  // namespace

Result<std::optional<SnapshotBucket>> SnapshotBucket::open(const SnapshotSite& site) {
  const auto& given = site.settings().s3;
  if (!given) return std::nullopt;
  const S3Settings settings = given->config_secret.empty() ? *given : TRY(settings_in_secret(site, *given));
  const auto url = parse_url(S3Bucket::url_of(settings));
  if (settings.bucket.empty() || !url) {
    return fail({site.config.settings.origin("etcd-s3"), "the S3 settings name no bucket, or no valid endpoint",
                 "set etcd-s3-bucket, and etcd-s3-endpoint to a host and a port"});
  }
  HttpRequest way{.proxy = settings.proxy.empty()     ? proxy_for(*url, site.config.proxies)
                           : settings.proxy == "none" ? ""
                                                      : settings.proxy};
  way.tls = TRY(tls_for_s3(site, settings));
  const S3Keys keys = settings.access_key.empty()
                          ? find_s3_keys(site.root, site.config.environment)
                          : S3Keys{settings.access_key, settings.secret_key, settings.session_token};
  return SnapshotBucket({settings, keys, way, site.stop});
}

Result<Snapshots> SnapshotBucket::list() const {
  std::vector<S3Object> found = TRY(bucket_.list());
  std::ranges::stable_sort(found, {}, [](const S3Object& object) {
    return std::pair{object.modified, time_in_name(object.name)};
  });
  Snapshots all;
  for (const S3Object& object : found) {
    if (!object.name.starts_with('.'))
      all.push_back({object.name, bucket_.location(object.name), time_in_name(object.name).value_or(object.modified),
                     object.size});
  }
  return all;
}

Result<Snapshot> SnapshotBucket::upload(const SnapshotSite& site, Snapshot local) const {
  const SnapshotFolder folder(site.root, site.config);
  HttpHeaders headers{
      {note_header + "node-name", site.config.host.node_name},
      {note_header + "token-hash", site.token_hash()},
      {note_header + "cluster-id",
       text_at(site.api.get("/api/v1/namespaces/kube-system", site.stop).value_or(Json()), "/metadata/uid")}};
  std::erase_if(headers, [](const auto& header) { return header.second.empty(); });
  headers["content-type"] = local.name.ends_with(".zip") ? "application/zip" : "application/octet-stream";
  TRY(bucket_.upload(local.name, folder.path_of(local.name), headers));
  headers["content-type"] = "application/json";
  if (const fs::path metadata = folder.metadata_of(local.name); path_exists(metadata))
    TRY(bucket_.upload(metadata_key(local.name), metadata, headers));
  local.location = bucket_.location(local.name);
  return local;
}

Result<> SnapshotBucket::remove(const std::string& name) const {
  TRY(bucket_.remove(name));
  return bucket_.remove(metadata_key(name));
}

Result<SnapshotBucket::Notes> SnapshotBucket::notes_on(const std::string& name) const {
  HttpHeaders headers = TRY(bucket_.headers_of(name));
  Notes notes{headers[note_header + "node-name"], headers[note_header + "token-hash"]};
  // Most have none.
  std::ignore = bucket_.download(metadata_key(name), [&](std::string_view piece) -> Result<> {
    return (notes.metadata += piece).size() > mib ? fail("the metadata is too large") : Result<>{};
  });
  return notes;
}

}  // namespace podstage
