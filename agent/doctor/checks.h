#pragma once

#include "doctor/context.h"
#include "doctor/doctor.h"

namespace podstage {

[[nodiscard]] inline CheckResult skipped(std::string reason) { return {.summary = std::move(reason), .skipped = true}; }

// Reads the archives that a quick inventory left unread, if the time allows.
[[nodiscard]] Inventory read_further(const DoctorContext& context, const NodeConfig& config, Inventory quick);

// Each in the file of its name.
[[nodiscard]] Result<CheckResult> examine_config(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_boot(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_charts(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_links(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_selinux(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_services(const DoctorContext& context);
// health.cpp
// Adds what the node's health says of that condition, if the node has one of that name.
void add_condition(const DoctorContext& context, std::string_view name, CheckResult& result);
[[nodiscard]] Result<CheckResult> examine_address(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_etcd(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_snapshots(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_api(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_node(const DoctorContext& context);

// identity.cpp
[[nodiscard]] Result<CheckResult> examine_node_name(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_certificates(const DoctorContext& context);
// runtime.cpp
[[nodiscard]] Result<CheckResult> examine_runtime(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_mounts(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_containerd(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_cni(const DoctorContext& context);
// images.cpp
[[nodiscard]] Result<CheckResult> examine_image_sources(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_image_lists(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_archives(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_images(const DoctorContext& context);
// pods.cpp
[[nodiscard]] Result<CheckResult> examine_manifests(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_pods(const DoctorContext& context);
// inotify.cpp
[[nodiscard]] Result<CheckResult> examine_inotify(const DoctorContext& context);
// upgrade.cpp
[[nodiscard]] Result<CheckResult> examine_disk(const DoctorContext& context);
[[nodiscard]] Result<CheckResult> examine_upgrade(const DoctorContext& context);

}  // namespace podstage
