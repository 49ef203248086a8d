#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "config/host/node_config.h"

namespace podstage {

struct ManifestObject {
  Origin origin;
  std::shared_ptr<const nlohmann::json> json;  // With apiVersion, kind and metadata.name as text.
};

struct Manifests {
  std::vector<ManifestObject> objects;  // Namespaces and CRDs first, then by file name and position.
  std::vector<Error> errors;            // A file with an error gives no object.
};

[[nodiscard]] inline fs::path manifests_folder(const Layout& layout) { return layout.server() / "manifests"; }
// `disabled` is the `disable` key: file names without their extension, and paths of folders.
[[nodiscard]] Manifests read_manifests(const Root& root, const Layout& layout, const Strings& disabled);
// The HelmChart objects there that are not disabled or skipped, from the files alone.
[[nodiscard]] Strings find_helm_charts(const Root& root, const NodeConfig& config);

}  // namespace podstage
