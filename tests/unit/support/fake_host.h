#pragma once

#include <atomic>

#include "reconcile/inputs/peers.h"
#include "support/eventually.h"
#include "support/scratch.h"

namespace podstage::test {

// systemd, containerd, the kubelet and the pods of a scratch node, on a clock that jumps over each pause.
// A program exits if its arguments or a file that it reads contain "poison", and never gets healthy with "sluggish".
// No image with "missing" in its name can be had.
class FakeHost final : public Clock, public Systemd, public Cri, public Http, public ImageImporter {
 public:
  explicit FakeHost(const ScratchDir& disk) : disk_(disk) {}

  std::atomic<bool> systemd_fails = false;
  std::atomic<bool> cri_fails = false;
  std::atomic<bool> pods_hang = false;
  Shared<std::map<std::string, std::string>> supervisor;  // Its reply to each route, by the last part of the path.
  Shared<std::map<std::string, std::vector<ErrorKind>>> probe_failures;  // The next answers, by port.

  void advance(Duration duration) { skipped_ += duration.count(); }
  void cut_power() {
    programs_.change([](Programs& programs) { programs = {}; });
  }
  // What each unit was started from, and each pod's uid. Those that have exited are left out.
  [[nodiscard]] std::map<std::string, std::string> running();

  SteadyClock::time_point now() override { return SteadyClock::now() + Duration(skipped_); }
  WallClock::time_point wall_time() override { return WallClock::now() + Duration(skipped_); }
  Result<> pause(Duration duration, const std::stop_token& stop) override;

  Result<UnitState> state(std::string_view unit) override;
  Result<bool> is_current(const UnitLaunch& launch) override;
  Result<bool> start(const UnitLaunch& launch, const std::stop_token& stop) override;
  Result<> restart(std::string_view /*unit*/) override { return ask_systemd(); }
  Strings last_lines(std::string_view /*unit*/, pid_t /*process*/, std::size_t /*count*/) override {
    return {"bad value: poison"};
  }

  Result<> ping(const fs::path& socket, const std::stop_token& stop) override;
  Result<CriPods> list(const fs::path& socket, const std::stop_token& stop) override;
  Result<ContainerStatus> status(const fs::path& /*socket*/, const std::string& /*container*/,
                                 const std::stop_token& /*stop*/) override {
    return ContainerStatus{.exit_code = 1};
  }
  Result<> remove(const fs::path& socket, const std::string& /*sandbox*/, const std::stop_token& stop) override {
    return ping(socket, stop);
  }

  Result<HttpResponse> send(const HttpRequest& request, const std::stop_token& stop) override;

  Result<PreloadReport> run(const PreloadJob& job, const std::stop_token& stop) override;
  Result<> reach_containerd(const PreloadJob& /*job*/, ContainerdSource /*source*/,
                            const std::stop_token& /*stop*/) override {
    return {};
  }

 private:
  struct Program {
    std::string identity;
    std::string input;  // All that it read when it started.
    WallClock::time_point started;

    [[nodiscard]] bool has_exited() const { return contains(input, "poison"); }
  };
  using Programs = std::map<std::string, Program, std::less<>>;  // Units by their full names, and pods.

  [[nodiscard]] Result<> ask_systemd() const;
  [[nodiscard]] std::string with_named_files(const std::string& text) const;
  // As a kubelet would leave them.
  [[nodiscard]] Programs follow_manifests();

  const ScratchDir& disk_;
  std::atomic<Duration::rep> skipped_ = 0;
  Shared<Programs> programs_;
};

}  // namespace podstage::test
