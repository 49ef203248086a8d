#pragma once

#include <semaphore>

#include "base/report.h"
#include "supervisor/cluster_view.h"

namespace podstage {

// As in RKE2's Secrets: "$1:<salt>:15:8:1:<key>".
[[nodiscard]] std::string hash_node_password(std::string_view password);
[[nodiscard]] bool matches_node_password(std::string_view hash, std::string_view password);

// The first password that comes with a node's name is kept in a Secret, and the name is that machine's until its Node
// is deleted. For any thread; each call may block.
class NodePasswords {
 public:
  static constexpr std::ptrdiff_t most_hashing = 2;  // At a time, with 32 MiB each.

  NodePasswords(std::function<KubeClient()> api, Reporter reporter)
      : api_(std::move(api)), reporter_(std::move(reporter)) {}

  // An error of the kind `refused` means another password. Any other means that it cannot tell now.
  [[nodiscard]] Result<> check(const std::string& node, const std::string& password);

  // From a thread of its own: ties each Secret to its Node, deletes those that have none, and saves this server's.
  void keep_tidy(const ClusterView& cluster, std::string own_name, std::string own_password);

 private:
  struct SecretView {
    std::string name;
    std::string uid;
    std::string owner_uid;
    WallClock::time_point created;

    [[nodiscard]] static SecretView read(const Json& secret);
  };

  // The HTTP status.
  [[nodiscard]] Result<int> save(const std::string& node, const std::string& hash) const;
  [[nodiscard]] Result<> compare(const std::string& node, const std::string& hash, const std::string& password);
  void remember(const std::string& node, const std::string& hash, const std::string& password);
  [[nodiscard]] Result<> tidy(const ClusterView& cluster);

  std::function<KubeClient()> api_;
  Reporter reporter_;
  std::counting_semaphore<most_hashing> hashing_{most_hashing};
  std::mutex mutex_;  // For the next two, which go by the node's name.
  std::map<std::string, std::string>
      matched_;  // A node asks twice in a row. A quick digest of the hash and the password.
  std::map<std::string, std::string> unsaved_;  // Hashes that the API has not taken yet, as when a webhook is down.
  Mirror<SecretView> secrets_;
  std::jthread thread_;
};

}  // namespace podstage
