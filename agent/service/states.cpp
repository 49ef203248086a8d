#include "service/states.h"

#include <algorithm>
#include <array>

namespace podstage {

std::span<const Transition> transitions() {
  using enum ServiceState;
  using enum ServiceEvent;
  using enum ServiceAction;
  static constexpr Transition table[] = {
      {starting, config_changed, starting, apply_files},
      {starting, mounted_file_changed, starting, apply_files},
      {starting, credentials_changed, starting, apply_files},
      {starting, images_due, starting, import_images},
      {starting, objects_changed, starting, update_cluster},
      {starting, request_arrived, starting, serve_request},
      {starting, pass_succeeded, ready, announce_ready},
      {starting, pass_needs_credentials, waiting_for_credentials, none},
      {starting, pass_failed, falling_back, apply_last},

      {falling_back, config_changed, starting, apply_files},
      {falling_back, mounted_file_changed, starting, apply_files},
      {falling_back, credentials_changed, starting, apply_files},
      {falling_back, images_due, falling_back, import_images},
      {falling_back, objects_changed, falling_back, update_cluster},
      {falling_back, request_arrived, starting, serve_request},
      {falling_back, pass_succeeded, ready, announce_ready},
      {falling_back, pass_needs_credentials, waiting_for_credentials, none},
      {falling_back, pass_failed, start_failed, retry_later},
      {falling_back, nothing_applied, start_failed, retry_later},

      {start_failed, config_changed, starting, apply_files},
      {start_failed, mounted_file_changed, starting, apply_files},
      {start_failed, credentials_changed, starting, apply_files},
      {start_failed, images_due, starting, apply_files},
      {start_failed, retry_due, starting, apply_files},
      {start_failed, request_arrived, starting, serve_request},
      {start_failed, nobody_supervises, gave_up, quit},

      {waiting_for_credentials, config_changed, starting, apply_files},
      {waiting_for_credentials, credentials_changed, starting, apply_files},
      {waiting_for_credentials, images_due, waiting_for_credentials, import_images},
      {waiting_for_credentials, request_arrived, starting, serve_request},

      {resuming, credentials_changed, resuming, resume},
      {resuming, images_due, resuming, import_images},
      {resuming, objects_changed, resuming, update_cluster},
      {resuming, request_arrived, resuming, serve_request},
      {resuming, pass_succeeded, ready, announce_ready},
      {resuming, pass_needs_credentials, resume_failed, retry_later},
      {resuming, pass_failed, resume_failed, retry_later},
      {resuming, nothing_applied, starting, apply_files},

      {resume_failed, credentials_changed, resuming, resume},
      {resume_failed, images_due, resuming, resume},
      {resume_failed, retry_due, resuming, resume},
      {resume_failed, request_arrived, resuming, serve_request},
      {resume_failed, nobody_supervises, gave_up, quit},

      {ready, config_changed, ready, check_files},
      {ready, mounted_file_changed, ready, check_files},
      {ready, manifest_changed, ready, check_files},
      {ready, objects_changed, ready, update_cluster},
      {ready, credentials_changed, ready, update_cluster},
      {ready, cluster_settings_changed, ready, finish_applying},
      {ready, images_due, ready, import_images},
      {ready, containerd_started, ready, add_runtimes},
      {ready, renewal_due, ready, renew},
      {ready, request_arrived, ready, serve_request},
  };
  return table;
}

Transition transition(ServiceState state, ServiceEvent event) {
  const auto table = transitions();
  const auto found =
      std::ranges::find_if(table, [&](const Transition& row) { return row.state == state && row.event == event; });
  return found != table.end() ? *found : Transition{state, event, state, ServiceAction::none};
}

std::string_view name_of(ServiceState state) {
  constexpr std::array names{"starting", "falling back",  "start failed", "waiting for credentials",
                             "resuming", "resume failed", "ready",        "gave up"};
  return names[static_cast<std::size_t>(state)];
}

}  // namespace podstage
