// The files of server/manifests. Reading them changes nothing.
#pragma once

#include "base/json.h"
#include "base/layout.h"
#include "base/root.h"

namespace podstage {

struct ManifestObject {
  Origin origin;
  Json json;  // With apiVersion, kind and metadata.name as text.
};
using ManifestObjects = std::vector<ManifestObject>;

// Namespaces and CRDs come first.
[[nodiscard]] Result<ManifestObjects> parse_manifest(std::string_view text, const fs::path& path);

[[nodiscard]] bool is_helm_chart(const Json& object);

// The files whose names are the same up to the first dot. Mostly that is one.
struct Addon {
  std::string name;
  std::vector<fs::path> files;     // To be applied.
  std::vector<fs::path> skipped;   // Their objects stay as they are.
  std::vector<fs::path> disabled;  // Their objects go.
};

struct Addons {
  std::vector<Addon> all;  // In the order of their paths.
  std::vector<Error> errors;
};

// `disabled` has file names without their extension, and paths of folders.
[[nodiscard]] Addons find_addons(const Root& root, const Layout& layout, const Strings& disabled);

struct AddonContent {
  std::string checksum;
  ManifestObjects objects;
  std::vector<Error> errors;  // A file with an error gives no object.
};

[[nodiscard]] AddonContent read_addon(const Root& root, const Addon& addon);

}  // namespace podstage
