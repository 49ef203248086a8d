#pragma once

#include <array>

#include "base/layout.h"
#include "node/pki/x509.h"

// RKE2's certificates as data. A stem plus ".crt" or ".key" names a file.
namespace podstage {

struct NodeConfig;

struct AuthorityKind {
  std::string_view stem;    // In server/tls.
  std::string_view prefix;  // Of its common name.
};

inline constexpr AuthorityKind client_ca{"client-ca", "rke2-client"};
inline constexpr AuthorityKind server_ca{"server-ca", "rke2-server"};
inline constexpr AuthorityKind request_header_ca{"request-header-ca", "rke2-request-header"};
inline constexpr AuthorityKind etcd_server_ca{"etcd/server-ca", "etcd-server"};
inline constexpr AuthorityKind etcd_peer_ca{"etcd/peer-ca", "etcd-peer"};
inline constexpr std::array authority_kinds{client_ca, server_ca, request_header_ca, etcd_server_ca, etcd_peer_ca};

struct Leaf {
  std::string_view stem;
  AuthorityKind signer;
  Subject subject;
  std::string_view kubeconfig;  // Its stem, if it has one.
  bool read_by_etcd = false;
};

// `host` is a name or an address, without brackets.
[[nodiscard]] std::string api_url(const std::string& host);

// Where the kubelet and podstage find the API: on a worker its relay, or else the host in `server`.
[[nodiscard]] std::string api_url(const NodeConfig& config);
// In server/tls, with their kubeconfigs in server/cred. `names` are all that the server goes by.
[[nodiscard]] std::vector<Leaf> server_leaves(const Strings& names, const std::string& cluster_domain);
// In agent/, with their kubeconfigs, on servers and workers.
[[nodiscard]] std::vector<Leaf> node_leaves(const std::string& node, const Strings& addresses);

[[nodiscard]] inline std::string certificate_name(std::string_view stem) { return fmt::format("{}.crt", stem); }
[[nodiscard]] inline std::string key_name(std::string_view stem) { return fmt::format("{}.key", stem); }
[[nodiscard]] inline std::string kubeconfig_name(std::string_view stem) { return fmt::format("{}.kubeconfig", stem); }

}  // namespace podstage
