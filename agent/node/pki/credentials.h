#pragma once

#include "base/clock.h"
#include "base/layout.h"
#include "base/managed_file.h"

// A node's certificates, keys, kubeconfigs, token and encryption files, in RKE2's layout.
namespace podstage {

struct NodeConfig;

struct ManagedLink {
  fs::path path;  // Both as the node sees them.
  fs::path target;
};

// What is missing or due. All of it is secret, so reports show paths alone.
struct CredentialPlan {
  // In an order that leaves a usable node wherever writing stops: the next plan holds the rest.
  ManagedFiles files;
  std::vector<ManagedLink> links;
  std::vector<fs::path> stale_links;  // They go first, or a file of that name would be written through them.
  Strings issued;  // For each new certificate: "serving-kube-apiserver.crt (lacks the name lb.example.com)".
  // A worker without usable credentials, or a server that has yet to join: the plan is empty, and this says what it
  // waits for.
  std::optional<Error> waiting;
  // Certificates that podstage cannot renew here (a worker's, and CAs) within `expiry_warning` of their end.
  std::vector<Error> warnings;
  // One of those begins in the future, so nothing can work. It is among the warnings too.
  std::optional<Error> not_valid_yet;
  // When to plan again: a renewal is due, or a warning is to be given or repeated.
  std::optional<WallClock::time_point> next_renewal;

  [[nodiscard]] bool empty() const { return files.empty() && links.empty(); }
};

// A server renews in the 30 days before this, so a healthy one never gets so close.
inline constexpr std::chrono::days expiry_warning{120};

// Reads, never writes. Fails on a key that does not match its certificate, and on a lost CA or encryption key.
[[nodiscard]] Result<CredentialPlan> plan_credentials(const Root& root, const NodeConfig& config,
                                                      WallClock::time_point now);
[[nodiscard]] Result<> write_credentials(const Root& root, const Layout& layout, const CredentialPlan& plan);

struct CertificateSummary {
  fs::path path;  // As the node sees it.
  std::string common_name;
  bool is_authority = false;
  WallClock::time_point not_before;
  WallClock::time_point not_after;
};

// For a certificate that begins after `now`. Nobody on the node can tell whether the clock is wrong now, or was then.
[[nodiscard]] Error clock_error(const CertificateSummary& certificate, WallClock::time_point now);

// The first certificate in a PEM file, if the file exists.
[[nodiscard]] Result<std::optional<CertificateSummary>> summarize_certificate(const Root& root, const fs::path& path);
// Every certificate of RKE2's layout that is on disk, the first to expire first.
[[nodiscard]] Result<std::vector<CertificateSummary>> list_certificates(const Root& root, const Layout& layout);

}  // namespace podstage
