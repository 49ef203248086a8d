#include <sys/xattr.h>

#include "doctor/checks.h"

namespace podstage {
namespace {

// Empty if the file is missing, or has no label.
std::string selinux_type_of(const fs::path& path) {
  std::array<char, 256> label{};
  const Strings parts = ::getxattr(path.c_str(), "security.selinux", label.data(), label.size() - 1) > 0
                            ? split(label.data(), ':')
                            : Strings{};
  return parts.size() > 2 ? parts[2] : "";
}

}  // namespace

Result<CheckResult> examine_selinux(const DoctorContext& context) {
  if (trim(read_file(context.root() / "/sys/fs/selinux/enforce").value_or("")) != "1")
    return skipped("SELinux is not enforcing");
  CheckResult result{.summary = "the data folder has the labels of RKE2's policy"};
  if (!context.config().settings.selinux)
    result.warn({.problem = "SELinux is enforcing, but pods get no labels",
                 .remedy = "install rke2-selinux, and set `selinux: true`"});
  const Layout& layout = context.layout();
  for (const auto& [folder, wanted] : {std::pair{layout.data_dir, "container_var_lib_t"},
                                       {layout.runtimes(), "container_runtime_exec_t"},
                                       {layout.tls(), "rke2_tls_t"},
                                       {layout.etcd(), "container_var_lib_t"}}) {
    const std::string type = selinux_type_of(context.root() / folder);
    if (type.empty() || type == wanted) continue;
    const std::string rule = layout == Layout{} ? ""
                                                : fmt::format("`semanage fcontext -a -e {} {}`, and then ",
                                                              Layout{}.data_dir, layout.data_dir);
    result.fault({Origin{folder}, fmt::format("its SELinux type is {}, but RKE2's policy needs {}", type, wanted),
                  fmt::format("install rke2-selinux; then run {}`restorecon -R {}`", rule, folder)});
  }
  return result;
}

}  // namespace podstage
