#include "node/pki/api_access.h"

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "node/etcd/roster.h"
#include "node/pki/catalog.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

std::string etcd_url(const std::string& host) { return "https://" + HostPort{host, etcd_client_port}.text(); }

}  // namespace

KubeClient api_client(Http& http, const Root& root, const NodeConfig& config, const fs::path& stem) {
  return {http,
          api_url(config),
          {.ca_files = {root / (config.layout().agent() / "server-ca.crt")},
           .certificate_file = root / certificate_name(stem.native()),
           .key_file = root / key_name(stem.native())}};
}

KubeClient supervisor_api_client(Http& http, const Root& root, const NodeConfig& config) {
  return api_client(http, root, config, config.layout().tls() / "client-supervisor");
}

Result<ApiAccess> read_kubeconfig(const fs::path& path, const Root& root) {
  const Json file = read_document(TRY(read_file(path, mib)));
  const auto named = [&](const std::string& kind, const std::string& name) {
    for (const Json& entry : value_at(file, '/' + kind + 's')) {
      if (text_at(entry, "/name") == name) return value_at(entry, '/' + kind);
    }
    return Json();
  };
  const auto content = [&](const Json& entry, const std::string& field) -> Result<std::string> {
    if (const fs::path place = text_at(entry, '/' + field); !place.empty())
      return read_file(place.is_absolute() ? root / place : path.parent_path() / place, mib);
    if (const auto data = from_base64(text_at(entry, '/' + field + "-data")); data && !data->empty()) return *data;
    return fail_at({path}, fmt::format("the current context has no {}", field),
                   "use a kubeconfig such as /etc/rancher/rke2/rke2.yaml");
  };
  const Json context = named("context", text_at(file, "/current-context"));
  const Json cluster = named("cluster", text_at(context, "/cluster"));
  const Json user = named("user", text_at(context, "/user"));
  ApiAccess access{text_at(cluster, "/server")};
  access.tls.ca_text = TRY(content(cluster, "certificate-authority"));
  access.tls.certificate_text = TRY(content(user, "client-certificate"));
  access.tls.key_text = TRY(content(user, "client-key"));
  return access;
}

std::shared_ptr<EtcdClient> EtcdAccess::of(const EtcdMember& member) const {
  return dialer.dial(member.client_urls.empty() ? etcd_url(host_of(member)) : member.client_urls.front(), tls);
}

EtcdAccess etcd_access(EtcdDialer& dialer, const Root& root, const NodeConfig& config) {
  const Settings& settings = config.settings;
  if (settings.datastore == Datastore::external_etcd) {
    const auto unless_empty = [&](const fs::path& path) { return path.empty() ? path : root / path; };
    HttpTls tls{.certificate_file = unless_empty(settings.datastore_cert_file),
                .key_file = unless_empty(settings.datastore_key_file)};
    if (!settings.datastore_ca_file.empty()) tls.ca_files = {root / settings.datastore_ca_file};
    return {dialer, tls, dialer.dial(split(settings.datastore_endpoint, ',').front(), tls)};
  }
  const fs::path folder = config.layout().tls() / "etcd";
  const HttpTls tls{.ca_files = {root / (folder / "server-ca.crt")},
                    .certificate_file = root / (folder / "client.crt"),
                    .key_file = root / (folder / "client.key")};
  return {dialer, tls, dialer.dial(etcd_url(config.loopback().text()), tls)};
}

Result<EtcdAccess> etcd_access(EtcdDialer& dialer, const NodeConfig& config, const Authority& etcd_authority) {
  HttpTls tls{.ca_text = etcd_authority.chain};
  tls.key_text = TRY(PrivateKey::generate_p256());
  tls.certificate_text =
      TRY(sign({"etcd-client"}, TRY(PrivateKey::parse(tls.key_text, {})), etcd_authority, WallClock::now()));
  return EtcdAccess{dialer, tls, dialer.dial(etcd_url(config.loopback().text()), tls)};
}

}  // namespace podstage
