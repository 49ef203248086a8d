#include "supervisor/node_passwords.h"

#include <re2/re2.h>

#include "base/crypto.h"
#include "base/handle.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

constexpr std::string_view secret_suffix = ".node-password.rke2";
constexpr const char* secret_type = "rke2.cattle.io/node-password";
constexpr std::size_t most_remembered_nodes = 10000;
constexpr std::chrono::minutes time_to_register{10};
constexpr int status_conflict = 409;

std::string secret_path(const std::string& node) { return fmt::format("{}/{}{}", system_secrets, node, secret_suffix); }

std::string unpadded_base64(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::erase(text, '=');
  return text;
}

}  // namespace

std::string hash_node_password(std::string_view password) {
  const ScryptCost cost;
  const std::string salt = random_bytes(8);
  return fmt::format("$1:{}:{}:{}:{}:{}", to_hex(salt), cost.log2_rounds, cost.block_size, cost.lanes,
                     unpadded_base64(scrypt(password, salt, cost).value()));
}

bool matches_node_password(std::string_view hash, std::string_view password) {
  static const RE2 pattern(R"(\$1:([0-9a-f]+):(\d+):(\d+):(\d+):(.+))");
  std::string salt;
  std::string wanted;
  ScryptCost cost;
  if (!RE2::FullMatch({hash.data(), hash.size()}, pattern, &salt, &cost.log2_rounds, &cost.block_size, &cost.lanes,
                      &wanted))
    return false;
  const auto key = scrypt(password, from_hex(salt).value_or(""), cost);
  return key && is_same_secret(unpadded_base64(*key), wanted);
}

NodePasswords::SecretView NodePasswords::SecretView::read(const Json& secret) {
  return {text_at(secret, "/metadata/name"), text_at(secret, "/metadata/uid"),
          text_at(secret, "/metadata/ownerReferences/0/uid"),
          parse_time(text_at(secret, "/metadata/creationTimestamp")).value_or(WallClock::now())};
}

Result<int> NodePasswords::save(const std::string& node, const std::string& hash) const {
  const Json secret{{"metadata", {{"name", node + std::string(secret_suffix)}}},
                    {"type", secret_type},
                    {"immutable", true},
                    {"stringData", {{"hash", hash}}}};
  return TRY(api_().send({"POST", system_secrets, secret.dump()}, {})).status;
}

void NodePasswords::remember(const std::string& node, const std::string& hash, const std::string& password) {
  const std::scoped_lock lock(mutex_);
  if (matched_.size() >= most_remembered_nodes) matched_.clear();
  matched_[node] = sha256_hex(hash + password);
}

Result<> NodePasswords::compare(const std::string& node, const std::string& hash, const std::string& password) {
  {
    const std::scoped_lock lock(mutex_);
    if (matched_.contains(node) && is_same_secret(matched_[node], sha256_hex(hash + password))) return {};
  }
  hashing_.acquire();
  const ScopeGuard release([&] { hashing_.release(); });
  if (!matches_node_password(hash, password)) {
    return fail(ErrorKind::refused,
                fmt::format("the password of the node {0} does not match the Secret {0}{1}", node, secret_suffix));
  }
  remember(node, hash, password);
  return {};
}

Result<> NodePasswords::check(const std::string& node, const std::string& password) {
  const Failure unknown =
      fail(ErrorKind::unreachable, "the server cannot read the node's password from its Kubernetes API");
  const Result<Json> secret = api_().get(secret_path(node), {});
  if (!secret) return unknown;
  if (!secret->is_null()) return compare(node, from_base64(text_at(*secret, "/data/hash")).value_or(""), password);

  hashing_.acquire();
  const std::string hash = hash_node_password(password);
  hashing_.release();
  std::unique_lock lock(mutex_);
  if (unsaved_.size() >= most_remembered_nodes) return unknown;
  const auto [entry, is_first] = unsaved_.emplace(node, hash);
  const std::string first_hash = entry->second;
  lock.unlock();
  if (!is_first) return compare(node, first_hash, password);

  // A node joins even if the Secret is refused: the webhook that refuses it may be waiting for a node to run on.
  const int status = save(node, hash).value_or(0);
  remember(node, hash, password);
  if (status / 100 != 2 && status != status_conflict) return {};
  lock.lock();
  unsaved_.erase(node);
  return status == status_conflict ? unknown : Result<>{};  // Another server was first. The next attempt compares.
}

Result<> NodePasswords::tidy(const ClusterView& cluster) {
  std::unique_lock lock(mutex_);
  const auto unsaved = unsaved_;
  lock.unlock();
  for (const auto& [node, hash] : unsaved) {
    const int status = TRY(save(node, hash));
    const std::scoped_lock again(mutex_);
    if (status / 100 == 2 || status == status_conflict) unsaved_.erase(node);
  }
  for (const SecretView& secret : secrets_.all()) {
    if (!secret.name.ends_with(secret_suffix)) continue;
    const std::string name = secret.name.substr(0, secret.name.size() - secret_suffix.size());
    const auto node = cluster.nodes.find(name);
    if (node && secret.owner_uid.empty()) {  // Kubernetes then deletes it with the Node.
      const Json owner{{"apiVersion", "v1"}, {"kind", "Node"}, {"name", name}, {"uid", node->uid}};
      const Json patch{{"metadata", {{"ownerReferences", Json::array({owner})}}}};
      TRY(api_().send({"PATCH", secret_path(name), patch.dump(), "application/merge-patch+json"}, {}));
    } else if (!node && WallClock::now() > secret.created + time_to_register) {
      const Json options{{"preconditions", {{"uid", secret.uid}}}};
      if (TRY(api_().send({"DELETE", secret_path(name), options.dump()}, {})).ok()) {
        reporter_.info(event::none, fmt::format("freed the name {}, as it has no Node", name));
      }
    }
  }
  return {};
}

void NodePasswords::keep_tidy(const ClusterView& cluster, std::string own_name, std::string own_password) {
  secrets_.follow(api_,
                  {.collection = system_secrets, .metadata_only = true, .fields = fmt::format("type={}", secret_type)});
  thread_ = std::jthread(
      [this, &cluster, name = std::move(own_name), password = std::move(own_password)](const std::stop_token& stop) {
        for (bool is_compared = false; pause_for(std::chrono::seconds(5), stop);) {
          if (!cluster.nodes.is_current() || !secrets_.is_current()) continue;
          // What fails is tried again. Without the Secret, another server would give this one's name to a worker.
          std::ignore = catching([&] {
            const bool has_secret = secrets_.find(fmt::format("kube-system/{}{}", name, secret_suffix)).has_value();
            if (cluster.nodes.find(name) && !(has_secret && is_compared)) {
              const Result<> checked = check(name, password);
              is_compared = checked.has_value();
              // That of the machine which this server has replaced. With it, RKE2 could not start here.
              if (!checked && checked.error().kind == ErrorKind::refused)
                std::ignore = api_().send({"DELETE", secret_path(name)}, stop);
            }
            return tidy(cluster);
          });
        }
      });
}

}  // namespace podstage
