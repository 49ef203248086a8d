#pragma once

#include "config/host/node_config.h"
#include "node/etcd/roster.h"

namespace podstage {

// The SHA-256 of some files, by their paths as the node sees them.
using FileDigests = std::map<fs::path, std::string>;

// What rendering needs to know of the disk. Paths are as the node sees them.
struct PodFacts {
  // Each file that a pod mounts or a side file replaces, and that exists or that podstage will create.
  std::map<fs::path, std::string> files;
  std::map<fs::path, std::string> mount_types;  // The HostPathType of each extra mount's source that exists.
  std::vector<fs::path> ca_directories;
  std::map<Component, std::string> manifests;  // Those in pod-manifests now.
  bool etcd_has_data = false;
  std::optional<Roster> roster;
  bool has_supervisor = true;  // Not in a generation of podstage 0.1.
  // Mounted files that could not be read, or that podstage has yet to create: FILE_HASH counts them as empty.
  std::vector<fs::path> unread;
  std::map<fs::path, fs::path> saved_copies;  // Each is mounted in place of an operator's file that has changed.
};

struct StaticPod {
  Component component = Component::etcd;
  std::string name;
  Reference image;
  std::string uid;
  ManagedFile manifest;                // With the bytes and uid of the existing one, if that means the same.
  ManagedFile list;                    // agent/images/<name>-image.txt
  ManagedFiles side_files;             // Files that only this pod reads. Write them first.
  Arguments arguments;                 // As in the manifest, each with its key and, if the user wrote it, its origin.
  std::vector<fs::path> hashed_files;  // Behind FILE_HASH.
  std::vector<fs::path> absent_files;  // The settings name them, and they would be mounted if they were there.
  // On loopback; empty if the pod serves none. The API server's needs a client certificate.
  std::string health_url;
  std::vector<std::uint16_t> ports;
};

struct StaticPods {
  std::vector<StaticPod> pods;     // In Component's order.
  ManagedFiles side_files;         // Those that are written only once, and those whose pod does not run here.
  std::vector<fs::path> obsolete;  // Manifests and lists of the components that this node does not run.
  FileDigests operator_files;      // What the pods mount, and podstage neither generates nor renews.

  // Null if the node does not run it.
  [[nodiscard]] const StaticPod* find(Component component) const;
  // Whether that file's content is podstage's to decide.
  [[nodiscard]] bool generates(const fs::path& path) const;
};

[[nodiscard]] fs::path manifest_path(const Layout& layout, Component component);
// Where the API server's manifest waits while etcd is replaced.
[[nodiscard]] inline fs::path parked_manifest_path(const Layout& layout) {
  return layout.agent() / "kube-apiserver.yaml.parked";
}

// Needs no root rights and no certificates. `about_to_be_written` counts as if it were on disk already.
[[nodiscard]] Result<PodFacts> gather_pod_facts(const Root& root, const NodeConfig& config,
                                                const ManagedFiles& about_to_be_written = {});
// Makes the facts say what a generation recorded of the operator's files, whatever has happened to those since.
[[nodiscard]] Result<> use_recorded_files(const Root& root, const NodeConfig& config, const FileDigests& recorded,
                                          PodFacts& facts);
// Does no I/O, so a preview and a real apply cannot disagree.
[[nodiscard]] StaticPods render_pods(const NodeConfig& config, const PodFacts& facts);

// Whether two manifests describe the same pod; the uid, key order, empty fields and quantities' spelling aside.
[[nodiscard]] bool same_meaning(std::string_view manifest_a, std::string_view manifest_b);
// Empty if the text has none.
[[nodiscard]] std::string manifest_uid(std::string_view manifest);

}  // namespace podstage
