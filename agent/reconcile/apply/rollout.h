#pragma once

#include "images/preload/stager.h"
#include "reconcile/apply/monitor.h"
#include "reconcile/plan/plan.h"

namespace podstage {

// How far a pass goes.
struct Manner {
  bool live = false;            // The units run. Otherwise files are written, and nothing is started or waited for.
  bool booting = false;         // The node is not up yet: each pod waits, with no limit, for what it needs.
  bool restores_drift = false;  // At a start or a reload.
  bool renews_only = false;     // Background work: only pods with new certificates are touched.
};

// Takes the node to one DesiredNode: shared files, containerd, the kubelet, then the pods, one at a time.
// Every step is idempotent, so a pass that was cut short anywhere is finished by the next.
class Rollout {
 public:
  // `guarded` names the components that are checked after their change even while booting.
  Rollout(Root root, const DesiredNode& node, const Plan& plan, Manner manner, Strings guarded, ImageStager& stager,
          std::stop_token stop);

  // Stops at the first guarded component that does not come up. Another one's fault is returned at the end.
  [[nodiscard]] MaybeFault run();
  // After run(): until all pods are healthy.
  [[nodiscard]] Result<> await_pods();

 private:
  [[nodiscard]] Result<> write_shared_files();
  [[nodiscard]] MaybeFault change_daemon(const Daemon& daemon);
  [[nodiscard]] MaybeFault change_kubelet(const Daemon& kubelet);
  [[nodiscard]] MaybeFault require_images();
  [[nodiscard]] Result<> remove_disabled_pods();
  [[nodiscard]] Result<> await_needs(const StaticPod& pod);
  [[nodiscard]] MaybeFault change_pods();
  [[nodiscard]] Result<> stop_api_server();
  [[nodiscard]] MaybeFault change_pod(const StaticPod& pod);
  [[nodiscard]] bool is_left_alone(const StaticPod& pod) const;
  [[nodiscard]] bool is_replaced(const StaticPod& pod) const;
  [[nodiscard]] Duration hold(const std::string& component) const;

  Root root_;
  const DesiredNode& node_;
  const Plan& plan_;
  Manner manner_;
  Strings guarded_;
  ImageStager& stager_;
  std::stop_token stop_;
  Monitor monitor_;
  bool kubelet_lacks_api_ = false;
};

}  // namespace podstage
