#pragma once

#include <optional>
#include <span>
#include <string_view>

// What the service does, and when. Nothing here has a side effect.
namespace podstage {

enum class ServiceState {
  starting,                 // A pass applies the operator's files.
  falling_back,             // That has failed, so a pass brings the last generation up.
  start_failed,             // That has failed too, or there is none.
  waiting_for_credentials,  // A node that has yet to join, and has all else.
  resuming,                 // After a crash or a package upgrade: the last generation, and nothing that is pending.
  resume_failed,
  ready,
  gave_up,
};

enum class ServiceEvent {
  config_changed,
  mounted_file_changed,      // Or a file that a setting names has appeared.
  manifest_changed,          // In pod-manifests.
  objects_changed,           // In server/manifests.
  credentials_changed,       // A join; or the clock, which decides whether they are valid.
  cluster_settings_changed,  // A worker has learnt of it at the first attempt since its start or a reload.
  images_due,
  containerd_started,
  renewal_due,
  retry_due,
  request_arrived,  // reload or rollback.
  // How the pass that brings the node up has ended.
  pass_succeeded,
  pass_failed,
  pass_needs_credentials,
  nothing_applied,
  nobody_supervises,  // No service manager runs podstage, so somebody waits for its exit status.
};

enum class ServiceAction {
  none,
  apply_files,  // These three replace the pass that is running, which may wait for ever.
  apply_last,
  resume,
  retry_later,
  announce_ready,
  check_files,
  finish_applying,
  renew,
  update_cluster,
  import_images,
  add_runtimes,
  serve_request,
  quit,
};

struct Transition {
  ServiceState state;
  ServiceEvent event;
  ServiceState next;
  ServiceAction action;
};

[[nodiscard]] std::span<const Transition> transitions();
// An event that has no row in this state changes nothing.
[[nodiscard]] Transition transition(ServiceState state, ServiceEvent event);
[[nodiscard]] std::string_view name_of(ServiceState state);

}  // namespace podstage
