#include "images/preload/pulls.h"

#include "base/durable.h"
#include "images/registry/endpoint.h"
#include "images/registry/keychain.h"

namespace podstage {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t pulls_at_a_time = 3;
constexpr int pull_attempts = 4;
// A one-shot command must give up within a minute on a registry that keeps silent. But a mirror may merely lack some
// images, with silence behind it, so a few more get a brief chance before the rest are given up.
constexpr auto longest_silence = 40s;
constexpr auto brief_silence = 2s;
constexpr int most_silences = 12;

Failure no_answer(const Reference& image) {
  return fail(ErrorKind::unreachable, fmt::format("cannot pull {}: the registry does not answer", image.canonical()));
}

// Nothing stands for the credentials of registries.yaml, which containerd has.
std::vector<std::optional<PullLogin>> logins_for(const Reference& image, const std::optional<RegistryAuth>& found,
                                                 const Registries& registries) {
  if (!found) return {std::nullopt};
  const PullLogin login{"https://" + parse_endpoint(image.registry).value_or(RegistryEndpoint{}).host, found->username,
                        found->password, found->auth, found->identity_token};
  const auto routes = routes_to(image, registries);
  if (std::ranges::any_of(routes, [](auto& route) { return route.config.auth.has_value(); }))
    return {std::nullopt, login};
  return {login};
}

}  // namespace

void Pulls::begin_round(bool retry) {
  using enum Request::State;
  for (Request& request : requests_) {
    request.is_wanted = false;
    if (request.state == ended) request.state = seen_ended;
  }
  requests_.remove_if([&](const Request& request) {
    if (request.state != seen_ended || request.result || !(retry || request.cancel.stop_requested())) return false;
    by_image_.erase(request.image);
    return true;
  });
}

void Pulls::ask(const Reference& image, std::optional<Origin> origin, Purpose purpose) {
  if (const auto known = by_image_.find(image); known != by_image_.end()) {
    known->second->is_wanted = true;
    return;
  }
  Request& request = *(by_image_[image] = &requests_.emplace_back());
  request.image = image;
  request.purpose = purpose;
  request.origin = std::move(origin);
  Lane& lane = lanes_.try_emplace(image.registry, pulls_at_a_time).first->second;
  lane.pool.add([this, &request, &lane] {
    request.result = catching([&] {
      const std::stop_callback on_stop(stop_, [&] { request.cancel.request_stop(); });
      return pull(request.image, lane, request.cancel.get_token());
    });
    request.state = Request::State::ended;
  });
}

bool Pulls::are_all_running() const {
  const auto any_is = [&](Request::State state) {
    return std::ranges::any_of(requests_, [&](const Request& request) { return request.state == state; });
  };
  return any_is(Request::State::running) && !any_is(Request::State::ended);
}

Pulls::Outcome Pulls::end_round() {
  Outcome outcome;
  for (auto request = requests_.begin(); request != requests_.end();) {
    if (request->state != Request::State::seen_ended) {
      ++outcome.running;
    } else if (request->result && !request->is_wanted) {  // This round has found it in containerd.
      (request->purpose == Purpose::restore ? outcome.restored : outcome.pulled).push_back(request->image.canonical());
      by_image_.erase(request->image);
      request = requests_.erase(request);
      continue;
    } else if (request->is_wanted) {
      Error error = request->result ? Error{.problem = fmt::format("{} was pulled, but containerd has no record of it",
                                                                   request->image.canonical())}
                                    : request->result.error();
      error.origin = request->origin;
      if (error.remedy.empty()) {
        error.remedy =
            fmt::format("check the name, the network and registries.yaml; or put an archive that holds it in {}",
                        job_.config.layout().images());
      }
      outcome.failures.push_back({PreloadFailure::Source::pull, std::move(error), request->image});
    }
    if (!request->is_wanted) request->cancel.request_stop();
    ++request;
  }
  return outcome;
}

Result<> Pulls::pull(const Reference& image, Lane& lane, const std::stop_token& stop) const {
  const NodeConfig& config = job_.config;
  const Containerd containerd = TRY(Containerd::connect(job_.root / config.runtime_socket(), stop));
  TRY(in_context("cannot pull " + image.canonical(), wait_for_cri(containerd, 30s)));
  // Without credentials the image may still be public, so a fault here shows only if the pull fails too.
  const auto found = find_credentials(job_.root, keychain_of(config), image.registry, image.repository, stop);
  Result<> pulled;
  for (const auto& login : logins_for(image, found.value_or(std::nullopt), job_.registries)) {
    pulled = pull_as(login, image, lane, containerd, stop);
    if (pulled || pulled.error().kind != ErrorKind::refused) break;
  }
  if (!pulled && !found) pulled.error().problem += fmt::format(" ({})", found.error().problem);
  TRY(pulled);
  // containerd does not sync what it unpacks.
  TRY(sync_file_system(config.owns_containerd() ? job_.root / config.layout().containerd_root() : ""));
  if (job_.on_image && std::ranges::count(job_.needed, image, &NeededImage::reference) > 0) job_.on_image(image);
  return {};
}

// It goes on for as long as each attempt gets further than those before it. containerd resumes a download.
Result<> Pulls::pull_as(const std::optional<PullLogin>& login, const Reference& image, Lane& lane,
                        const Containerd& containerd, const std::stop_token& stop) const {
  PullProgress progress(containerd, image, job_.config.settings.snapshotter);
  std::uint64_t furthest = 0;
  Stopwatch fruitless_for;
  for (int fruitless = 0;;) {
    if (lane.silences >= most_silences) return no_answer(image);
    Result<> pulled = attempt(login, image, progress, lane.silences > 0 ? brief_silence : longest_silence, stop);
    if (pulled) lane.silences = 0;
    if (pulled || stop.stop_requested() || !pulled.error().transient()) return pulled;
    if (progress.bytes() > furthest) {
      furthest = progress.bytes();
      fruitless = 0;
      fruitless_for = {};
      job_.reporter.warning(event::waiting, {.problem = pulled.error().problem + "; trying again"},
                            {.image = image.canonical()});
    } else if (pulled.error().kind == ErrorKind::unreachable) {
      if (fruitless_for.elapsed() >= brief_silence) ++lane.silences;
      return pulled;
    } else if (++fruitless == pull_attempts || fruitless_for.elapsed() > 10s) {
      return pulled;
    }
    TRY(pause_for(125ms * (1 << fruitless), stop));
  }
}

Result<> Pulls::attempt(const std::optional<PullLogin>& login, const Reference& image, PullProgress& progress,
                        Duration first_silence, const std::stop_token& stop) const {
  std::stop_source cancel;
  const std::stop_callback on_stop(stop, [&] { cancel.request_stop(); });
  const Containerd containerd = TRY(Containerd::connect(job_.root / job_.config.runtime_socket(), cancel.get_token()));
  job_.reporter.progress({"pulling " + image.canonical()});
  std::jthread watchdog([&](const std::stop_token& ended) {
    Duration limit = first_silence;
    for (Stopwatch silent; silent.elapsed() < limit;) {
      if (!pause_for(1s, ended)) return;
      if (!progress.has_moved()) continue;
      silent = {};
      limit = longest_silence;
      job_.reporter.progress({fmt::format("pulling {}: {}", image.canonical(), format_bytes(progress.bytes()))});
    }
    cancel.request_stop();
  });
  Result<> pulled = pull_image(containerd, image.canonical(), login);
  watchdog = {};
  if (pulled || stop.stop_requested() || !cancel.stop_requested()) return pulled;
  if (!progress.has_begun()) return no_answer(image);
  return fail(ErrorKind::timed_out, fmt::format("the pull of {} has stalled: no data came for {}", image.canonical(),
                                                format_duration(longest_silence)));
}

}  // namespace podstage
