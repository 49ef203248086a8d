// "The node is not allowed to modify node X", and certificates near their end.
#include "doctor/checks.h"
#include "node/pki/credentials.h"

namespace podstage {
namespace {

std::string reissue_remedy(const DoctorContext& context) {
  if (context.config().is_server() || context.under_rke2) return fmt::format("restart {}", context.unit());
  if (context.config().can_join())
    return "podstage asks a server for new certificates by itself; see the check `links`";
  return fmt::format("run `podstage credentials issue {}` on a server, and `podstage credentials install` here",
                     context.config().host.node_name);
}

}  // namespace

Result<CheckResult> examine_node_name(const DoctorContext& context) {
  const NodeConfig& config = context.config();
  const std::string& name = config.host.node_name;
  const fs::path file = context.layout().agent() / "client-kubelet.crt";
  const auto certificate = TRY(summarize_certificate(context.root(), file));
  CheckResult result{.summary = certificate ? name + ", also for the kubelet and in its certificate" : name};

  const Argument* override = find_argument(config.settings.kubelet_arguments, "hostname-override");
  if (override != nullptr && to_lower(trim(override->value)) != name) {
    result.fault({override->origin,
                  fmt::format("hostname-override makes the kubelet {0:?}, but the node name, which certificates are "
                              "issued for, is {1:?}: node {1:?} is not allowed to modify node {0:?}",
                              override->value, name),
                  "remove hostname-override, and set node-name instead"});
  }
  constexpr std::string_view prefix = "system:node:";
  if (certificate && certificate->common_name != std::string(prefix) + name) {
    const std::string& subject = certificate->common_name;
    const std::string certified = subject.substr(subject.starts_with(prefix) ? prefix.size() : 0);
    result.fault(
        {config.settings.origin("node-name"),
         fmt::format("the node name is {0:?}, but the kubelet's certificate {2} is for {1:?}: node {1:?} is "
                     "not allowed to modify node {0:?}",
                     name, certified, file),
         fmt::format("set node-name to {}; or, to join as a new node, {}", certified, reissue_remedy(context))});
  }
  return result;
}

Result<CheckResult> examine_certificates(const DoctorContext& context) {
  const auto certificates = TRY(list_certificates(context.root(), context.layout()));
  if (certificates.empty()) return skipped("there are none yet");
  const auto now = WallClock::now();
  const auto days_left = [&](const CertificateSummary& one) {
    return std::chrono::floor<std::chrono::days>(one.not_after - now).count();
  };
  CheckResult result{.summary = fmt::format("{}; the first expires in {}", counted(certificates.size(), "certificate"),
                                            counted(days_left(certificates.front()), "day"))};
  // Those issued together end together, so one line stands for all of a kind.
  for (const bool authorities : {true, false}) {
    const auto early = std::ranges::find_if(
        certificates, [&](auto& one) { return one.is_authority == authorities && one.not_before > now; });
    if (early != certificates.end() && result.findings.empty()) result.fault(clock_error(*early, now));
    auto ending = certificates;
    std::erase_if(ending,
                  [&](auto& one) { return one.is_authority != authorities || one.not_after > now + expiry_warning; });
    if (ending.empty()) continue;
    const CertificateSummary& first = ending.front();
    const bool expired = first.not_after <= now;
    Finding finding{.verdict = expired ? Verdict::problem : Verdict::warning,
                    .error = {Origin{first.path},
                              expired ? fmt::format("it expired at {}", format_time(first.not_after))
                                      : fmt::format("it expires in {}, at {}", counted(days_left(first), "day"),
                                                    format_time(first.not_after)),
                              authorities ? "replace this certificate authority on every server; nothing renews it"
                                          : reissue_remedy(context)}};
    for (auto other = ending.begin() + 1; other != ending.end(); ++other) {
      finding.evidence.push_back(fmt::format("also {}, at {}", other->path, format_time(other->not_after)));
    }
    result.findings.push_back(std::move(finding));
  }
  return result;
}

}  // namespace podstage
