// The charts that come with the runtime, and the cluster's values that go into every HelmChart.
#pragma once

#include <map>

#include "addons/files.h"
#include "config/host/node_config.h"

namespace podstage {

// HelmCharts by "namespace/name".
using Charts = std::map<std::string, Json>;

[[nodiscard]] std::string key_of(const Json& object);

// Those in server/manifests that came from a runtime.
[[nodiscard]] Charts staged_charts(const Root& root, const Layout& layout);

// What a server's settings make of the bundled charts.
class ChartChoice {
 public:
  // `present` tells which ingress controller the cluster began with.
  ChartChoice(const Root& root, const NodeConfig& config, const Charts& present);

  // Whether `present` must be the cluster's, as this server cannot know by itself.
  [[nodiscard]] static bool needs_cluster(const NodeConfig& config);

  [[nodiscard]] const Strings& disabled() const { return disabled_; }

  // The names of the runtime's files, the disabled ones too. None while it is not unpacked.
  [[nodiscard]] const Strings& files() const { return files_; }

  // With the values, if it is a HelmChart that takes them.
  [[nodiscard]] Json injected(Json object) const;

  // The HelmCharts that the chosen files hold.
  [[nodiscard]] Result<Charts> charts() const;

  // Copies the chosen files to server/manifests. It writes only what differs.
  [[nodiscard]] Result<> stage() const;

  // Removes the copy of a file that is no longer chosen.
  [[nodiscard]] Result<> unstage(const std::string& file) const;

 private:
  [[nodiscard]] Result<std::string> content_of(const std::string& file) const;

  Root root_;
  const NodeConfig& config_;
  Strings files_;
  Strings disabled_;
  KeyValues values_;
};

}  // namespace podstage
