#include "supervisor/keys.h"

#include "node/pki/planner.h"

namespace podstage {

Result<ClusterKeys> ClusterKeys::read(const Root& root, const NodeConfig& config) {
  const CredentialPlanner reader{root, config, WallClock::now()};
  ClusterKeys keys;
  keys.client_authority = TRY(read_authority(reader, client_ca));
  keys.server_authority = TRY(read_authority(reader, server_ca));
  if (config.runs(Component::etcd)) keys.etcd_authority = TRY(read_authority(reader, etcd_server_ca));
  keys.passwords = Passwords::parse(TRY(reader.read(config.layout().cred() / "passwd")).value_or(""));
  keys.own_node_password = trim(TRY(reader.require(node_password_path)));
  return keys;
}

Result<OwnCertificate::Pair> OwnCertificate::current() {
  const std::scoped_lock lock(mutex_);
  const auto now = WallClock::now();
  if (now >= signed_at_ && now < signed_at_ + std::chrono::days(1)) return pair_;
  const std::string key = TRY(PrivateKey::generate_p256());
  const std::string chain = TRY(sign(subject_, TRY(PrivateKey::parse(key, {})), authority_, now));
  signed_at_ = now;
  return pair_ = {chain, key};
}

Result<Subject> serving_subject(const NodeConfig& config) {
  Strings names = TRY(server_names(config));
  for (const auto& address : {config.settings.advertise_address, config.settings.bind_address}) {
    if (address) names.push_back(address->text());
  }
  const std::vector<Leaf> leaves = server_leaves(names, config.settings.cluster_domain);
  return Subject{"rke2", "rke2", CertificateUsage::server,
                 std::ranges::find(leaves, "serving-kube-apiserver", &Leaf::stem)->subject.names};
}

}  // namespace podstage
