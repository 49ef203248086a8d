#include "support/fake_host.h"

#include <re2/re2.h>

#include "base/files.h"
#include "base/json.h"
#include "node/daemons/helpers.h"

namespace podstage::test {
namespace {

bool is_unit(std::string_view name) { return name.ends_with(".service"); }

const std::map<std::string, std::string> pod_on_port{{"2381", "etcd"},
                                                     {"6443", "kube-apiserver"},
                                                     {"10256", "kube-proxy"},
                                                     {"10257", "kube-controller-manager"},
                                                     {"10258", "cloud-controller-manager"},
                                                     {"10259", "kube-scheduler"}};

}  // namespace

Result<> FakeHost::pause(Duration duration, const std::stop_token& stop) {
  advance(std::max<Duration>(duration, std::chrono::seconds(2)));
  return pause_for(std::chrono::microseconds(pods_hang ? 5000 : 1), stop);
}

Result<> FakeHost::ask_systemd() const {
  if (systemd_fails) return fail(ErrorKind::unreachable, "systemd does not answer");
  return {};
}

Result<UnitState> FakeHost::state(std::string_view unit) {
  TRY(ask_systemd());
  const Programs programs = programs_.get();
  const auto found = programs.find(unit);
  if (found == programs.end()) return UnitState{};
  return UnitState{found->second.has_exited() ? UnitState::Phase::exited : UnitState::Phase::running};
}

Result<bool> FakeHost::is_current(const UnitLaunch& launch) {
  TRY(ask_systemd());
  return programs_.get()[launch.unit].identity == launch.inputs;
}

Result<bool> FakeHost::start(const UnitLaunch& launch, const std::stop_token& /*stop*/) {
  if (TRY(is_current(launch))) return false;
  const Program program{launch.inputs, with_named_files(join(launch.argv, " ")), wall_time()};
  programs_.change([&](Programs& programs) { programs[launch.unit] = program; });
  return true;
}

// A pod sees a file at its hostPath, and a unit at the value of a flag.
std::string FakeHost::with_named_files(const std::string& text) const {
  static const RE2 host_path(R"(\bpath: (/\S+))");
  static const RE2 flag(R"((?:-c |--config-dir=)(/\S+))");
  std::string all = text;
  std::string path;
  for (re2::StringPiece rest(text);
       RE2::FindAndConsume(&rest, contains(text, "kind: Pod") ? host_path : flag, &path);) {
    all += read_file(disk_ / path).value_or("");
    if (!path.ends_with(".conf.d")) continue;
    for (const std::string& name : list_directory(disk_ / path).value_or(Strings{})) {
      all += read_file(disk_ / path / name).value_or("");
    }
  }
  return all;
}

FakeHost::Programs FakeHost::follow_manifests() {
  return programs_.change([&](Programs& programs) {
    const auto kubelet = programs.find(kubelet_unit);
    if (kubelet == programs.end() || kubelet->second.has_exited()) return programs;
    for (const auto& [port, name] : pod_on_port) {
      static const RE2 uid_line(R"(\buid: "?(\w+))");
      const std::string manifest = read_file(disk_ / (Layout().pod_manifests() / (name + ".yaml"))).value_or("");
      std::string uid;
      if (!RE2::PartialMatch(manifest, uid_line, &uid)) {
        programs.erase(name);
      } else if (programs[name].identity != uid) {
        programs[name] = {uid, with_named_files(manifest), wall_time()};
        if (name == "etcd" && !programs[name].has_exited()) disk_.write(Layout().etcd() / "member/wal/0.wal", "");
      }
    }
    return programs;
  });
}

std::map<std::string, std::string> FakeHost::running() {
  std::map<std::string, std::string> identities;
  for (const auto& [name, program] : follow_manifests()) {
    if (!program.has_exited()) identities[name] = program.identity;
  }
  return identities;
}

Result<> FakeHost::ping(const fs::path& /*socket*/, const std::stop_token& /*stop*/) {
  if (cri_fails) return fail(ErrorKind::unreachable, "containerd does not answer");
  return {};
}

Result<CriPods> FakeHost::list(const fs::path& socket, const std::stop_token& stop) {
  TRY(ping(socket, stop));
  CriPods pods;
  for (const auto& [name, pod] : follow_manifests()) {
    if (is_unit(name)) continue;
    const auto state = pod.has_exited() ? Container::State::exited : Container::State::running;
    pods.sandboxes.push_back({pod.identity, name + "-node-1", "kube-system", pod.identity, true, pod.started});
    pods.containers.push_back({pod.identity, pod.identity, name, 0, state, pod.started});
  }
  return pods;
}

Result<HttpResponse> FakeHost::send(const HttpRequest& request, const std::stop_token& /*stop*/) {
  if (!request.socket.empty()) {
    if (!running().contains(request.socket.parent_path().filename().string() + ".service"))
      return fail(ErrorKind::unreachable, "refused");
    return HttpResponse{.status = 200,
                        .body = pretty_json(HelperStatus{{{.host = "10.0.0.1", .ready = true, .tunnel = true}}})};
  }
  const std::string port = parse_url(request.url).value_or(Url{}).port;
  TRY(probe_failures.change([&](auto& failures) -> Result<> {
    if (failures[port].empty()) return {};
    const ErrorKind kind = failures[port].front();
    failures[port].erase(failures[port].begin());
    return fail(kind, "no answer");
  }));
  if (port == "9345") {
    if (supervisor.get().empty()) return fail(ErrorKind::unreachable, "refused");
    return HttpResponse{.status = 200, .body = supervisor.get()[split(request.url, '/').back()]};
  }
  if (contains(request.url, "/api/v1/nodes/")) {
    return HttpResponse{.status = 200, .body = R"({"status": {"conditions": [{"type": "Ready", "status": "True"}]}})"};
  }
  Programs programs = programs_.get();
  const bool is_pod = pod_on_port.contains(port);
  const Program& program = programs[is_pod ? pod_on_port.at(port) : std::string(kubelet_unit)];
  const bool listens = is_pod ? !pods_hang && !contains(program.input, "--secure-port=0")
                              : port == (contains(program.input, "healthzPort: 10247") ? "10247" : "10248");
  if (!listens || program.identity.empty() || program.has_exited()) return fail(ErrorKind::unreachable, "refused");
  return HttpResponse{.status = contains(program.input, "sluggish") ? 500 : 200};
}

Result<PreloadReport> FakeHost::run(const PreloadJob& job, const std::stop_token& /*stop*/) {
  const fs::path runtime = job.config.runtime_folder();
  if (!disk_.has(runtime / ".extracted")) {
    disk_.write(runtime / "bin/containerd", "#!/bin/sh\necho containerd example.org v2.1.4 abc\n");
    fs::permissions(disk_ / (runtime / "bin/containerd"), fs::perms::owner_all);
    for (const char* name : {"charts/none", ".extracted"}) disk_.write(runtime / name, "");
  }
  TRY(job.on_runtime(runtime));
  PreloadReport report;
  for (const NeededImage& image : job.needed) {
    if (contains(image.reference.qualified(), "missing")) {
      report.missing.push_back(image.reference);
      report.failures.push_back({PreloadFailure::Source::pull,
                                 {.problem = "no registry has " + image.reference.qualified()},
                                 image.reference});
    } else {
      job.on_image(image.reference);
    }
  }
  return report;
}

}  // namespace podstage::test
