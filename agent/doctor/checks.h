#pragma once

#include "doctor/doctor.h"
#include "doctor/patient.h"

namespace podstage {

[[nodiscard]] inline Checkup skipped(std::string reason) { return {.summary = std::move(reason), .skipped = true}; }

// Reads the archives that a quick inventory left unread, if the time allows.
[[nodiscard]] Inventory read_further(const Patient& patient, const NodeConfig& config, Inventory quick);

// Each in the file of its name.
[[nodiscard]] Result<Checkup> examine_config(const Patient& patient);
[[nodiscard]] Result<Checkup> examine_boot(const Patient& patient);
[[nodiscard]] Result<Checkup> examine_services(const Patient& patient);
// identity.cpp
[[nodiscard]] Result<Checkup> examine_node_name(const Patient& patient);
[[nodiscard]] Result<Checkup> examine_certificates(const Patient& patient);
// runtime.cpp
[[nodiscard]] Result<Checkup> examine_runtime(const Patient& patient);
[[nodiscard]] Result<Checkup> examine_mounts(const Patient& patient);
[[nodiscard]] Result<Checkup> examine_containerd(const Patient& patient);
[[nodiscard]] Result<Checkup> examine_cni(const Patient& patient);
// images.cpp
[[nodiscard]] Result<Checkup> examine_image_sources(const Patient& patient);
[[nodiscard]] Result<Checkup> examine_image_lists(const Patient& patient);
[[nodiscard]] Result<Checkup> examine_archives(const Patient& patient);
[[nodiscard]] Result<Checkup> examine_images(const Patient& patient);
// pods.cpp
[[nodiscard]] Result<Checkup> examine_manifests(const Patient& patient);
[[nodiscard]] Result<Checkup> examine_pods(const Patient& patient);
// inotify.cpp
[[nodiscard]] Result<Checkup> examine_inotify(const Patient& patient);
// upgrade.cpp
[[nodiscard]] Result<Checkup> examine_disk(const Patient& patient);
[[nodiscard]] Result<Checkup> examine_upgrade(const Patient& patient);

}  // namespace podstage
