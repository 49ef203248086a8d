#pragma once

#include "config/release/release.h"

// What Kubernetes' programs and etcd know, from config/program-names.tsv.
namespace podstage {

struct KnownName {
  std::string_view name;
  std::string_view type;  // Such as bool, duration or text; of a locked feature gate, its one value.
  int first = 0;          // Minor versions.
  int last = 0;
};

// The names of one kind (flag, gate, plugin or field) in one minor version of a program.
class ProgramNames {
 public:
  ProgramNames(std::string_view program, std::string_view kind, int minor);

  // False beyond the table, where a name that it lacks may be new.
  [[nodiscard]] bool is_complete() const { return minor_ == nearest_; }
  // Beyond the table, that of the nearest version. Null if there is none.
  [[nodiscard]] const KnownName* find(std::string_view name) const;
  // The name as some other version knows it, or null.
  [[nodiscard]] const KnownName* find_in_any_version(std::string_view name) const;
  [[nodiscard]] std::vector<std::string_view> names() const;
  [[nodiscard]] int minor() const { return minor_; }

 private:
  [[nodiscard]] bool has(const KnownName& row) const { return row.first <= nearest_ && nearest_ <= row.last; }

  std::vector<KnownName> rows_;
  int minor_;
  int nearest_ = -1;
};

// The keys of the configuration file of that etcd.
[[nodiscard]] ProgramNames etcd_fields(const Reference& image);
// One that klog no longer has, and that RKE2 takes out of kubelet-arg.
[[nodiscard]] bool is_old_logging_flag(std::string_view name);

}  // namespace podstage
