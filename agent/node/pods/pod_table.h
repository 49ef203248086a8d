#pragma once

#include "config/host/node_config.h"

namespace podstage {

struct PodPort {
  std::string_view name;
  std::uint16_t number = 0;
};

enum class ProbeMethod { http, https, kubectl };

// One renderer reads this table, so a new static pod is a new row.
struct PodRow {
  std::string_view cpu;
  std::string_view memory;
  std::vector<PodPort> ports;  // Probes use the last.
  ProbeMethod probe_method = ProbeMethod::https;
  // Each probe's path; empty for none.
  std::string_view liveness;
  std::string_view startup;
  std::string_view readiness;
  bool privileged = false;
  std::string_view selinux_type = "rke2_service_t";
  bool mounts_ca_directories = false;
  bool mounts_etcd_name = false;
  std::vector<fs::path> directories;
  std::vector<fs::path> certificates;             // Mounted although no argument names them.
  std::vector<fs::path> kubeconfig_certificates;  // What its kubeconfig will name, once that is written.
};

[[nodiscard]] PodRow pod_row(const NodeConfig& config, Component component);

}  // namespace podstage
