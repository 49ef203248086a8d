#pragma once

#include "base/root.h"
#include "reconcile/state/generation.h"

namespace podstage {

// How the service was started, so that a shell computes the same node.
struct ServiceRecord {
  Role role = Role::server;
  std::optional<std::string> config;
  KeyValues flags;
  Environment environment;  // What the environment files do not explain.
};

// An input that is not tried again until it changes or the operator asks.
struct HeldInput {
  std::string fingerprint;
  Error reason;

  // Earlier releases recorded the settings alone.
  [[nodiscard]] bool is(const NodeSpec& spec) const {
    return fingerprint == spec.fingerprint() || fingerprint == spec.settings_fingerprint();
  }
};

// state.json. Its existence means that podstage owns the data folder.
struct State {
  int latest = 0;       // The highest number used; a change in progress is latest + 1.
  int current = 0;      // 0 until the first change is through.
  bool proven = false;  // The current generation has been seen healthy.
  // While a change is in progress: the components that it may be blamed for, as they were fine before it.
  std::optional<Strings> trial;
  std::vector<int> rolled_back;
  std::optional<HeldInput> held;
  std::map<std::string, std::string> manifests;  // The SHA-256 of each as it was written, to tell drift.
  std::optional<ServiceRecord> service;
};

// <data-dir>/podstage/, with the generations that are in force.
struct StoredState {
  bool owned = false;
  State state;
  std::optional<Generation> current;
  std::optional<Generation> trial;

  // What the files on disk were last made from, perhaps in part. Null on a node without one.
  [[nodiscard]] const Generation* newest() const { return trial ? &*trial : current ? &*current : nullptr; }
  // Those of the current generation, which must stay pinned while another one is tried.
  [[nodiscard]] std::vector<Reference> images_in_use() const;
};

// Fails if the node is to run etcd, and the data that it had is gone.
[[nodiscard]] Result<> check_etcd_data(const Root& root, const StoredState& stored, const NodeConfig& config);

class Store {
 public:
  static constexpr int format = 1;
  static constexpr std::size_t kept_generations = 10;

  Store() = default;
  Store(Root root, Layout layout) : root_(std::move(root)), layout_(std::move(layout)) {}
  // The store that was last written, found without the configuration, which may be broken.
  [[nodiscard]] static Store last_used(const Root& root);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  // Empty for a user who may not look inside. A newer format is refused.
  [[nodiscard]] Result<StoredState> read() const;
  // For a command that must not take that for a node on which nothing is applied.
  [[nodiscard]] Result<> require_readable() const;
  [[nodiscard]] Result<Generation> read_generation(int number) const;
  // Oldest first, without a change in progress.
  [[nodiscard]] Result<std::vector<int>> numbers(const State& state) const;

  // Both leave an equal file untouched.
  [[nodiscard]] Result<> write(const State& state) const;
  [[nodiscard]] Result<> write(const Generation& generation) const;
  // Copies those of the operator's files that still are as `spec` records them.
  [[nodiscard]] Result<> save_files(const NodeSpec& spec) const;
  // Removes the oldest generations beyond the number kept, but never the current one, and the copies that only they
  // used.
  [[nodiscard]] Result<> prune(const State& state) const;

 private:
  [[nodiscard]] fs::path state_path() const { return layout_.state() / "state.json"; }
  [[nodiscard]] fs::path generation_path(int number) const;
  [[nodiscard]] Result<> prune_files(const State& state) const;
  [[nodiscard]] Result<> write_json(const fs::path& path, nlohmann::json json) const;

  Root root_;
  Layout layout_;
};

}  // namespace podstage
