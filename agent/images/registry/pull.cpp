#include "images/registry/pull.h"

#include <fcntl.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/files.h"
#include "images/registry/session.h"
#include "oci/manifest.h"

namespace podstage {
namespace {

using std::chrono::seconds;

constexpr seconds pull_timeout{45};
constexpr int most_fruitless_rounds = 4;
constexpr int most_nested_indexes = 4;

// A blob on its way into a file. What the file holds already counts, and is hashed first.
class PartialBlob {
 public:
  PartialBlob(fs::path path, Descriptor wanted) : path_(std::move(path)), wanted_(std::move(wanted)) {}

  Result<> open() {
    TRY(make_directories(path_.parent_path().parent_path()));
    TRY(make_directories(path_.parent_path(), 0700));
    file_ = TRY(open_file(path_, O_RDWR | O_CREAT | O_APPEND));
    std::string buffer(256 * kib, '\0');
    while (const ssize_t count = TEMP_FAILURE_RETRY(::read(file_.get(), buffer.data(), buffer.size()))) {
      if (count < 0) return path_failure("read", path_);
      hash_.update({buffer.data(), static_cast<std::size_t>(count)});
      size_ += count;
    }
    return {};
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }

  Result<> start_over() {
    if (::ftruncate(file_.get(), 0) != 0) return path_failure("write", path_);
    hash_ = {};
    size_ = 0;
    return {};
  }

  Result<> append(std::string_view bytes) {
    if (size_ + bytes.size() > wanted_.size) return discard();
    TRY(write_all(file_.get(), bytes, path_));
    hash_.update(bytes);
    size_ += bytes.size();
    return {};
  }

  Result<> verify() {
    if (size_ != wanted_.size || hash_.finish() != hex_of(wanted_.digest)) return discard();
    return {};
  }

 private:
  Result<> discard() {
    TRY(remove_path(path_));
    return fail(fmt::format("the blob {} does not match its digest", wanted_.digest), "push the image there again");
  }

  fs::path path_;
  Descriptor wanted_;
  Fd file_;
  Sha256 hash_;
  std::uint64_t size_ = 0;
};

class Pull {
 public:
  Pull(const PullJob& job, std::stop_token stop) : job_(job), stop_(std::move(stop)) {}

  // Goes through the routes in order, and again through those whose failure may pass.
  Result<PulledImage> run() {
    std::vector<std::optional<Error>> failures(routes_.size());
    std::vector<bool> hopeful(routes_.size(), true);
    for (int fruitless = 1;; ++fruitless) {
      const std::uint64_t before = most_held_;
      for (std::size_t index = 0; index < routes_.size() && SteadyClock::now() < deadline_; ++index) {
        if (!hopeful[index]) continue;
        auto pulled = attempt(routes_[index]);
        if (pulled) return pulled;
        if (stop_.stop_requested()) return interrupted();
        failures[index] = pulled.error();
        hopeful[index] = worth_retrying_;
        if (pulled.error().kind == ErrorKind::timed_out && most_held_ > before) {
          job_.reporter.warning(event::waiting,
                                {.problem = fmt::format("the pull of {} has stalled: {}; trying again",
                                                        job_.image.canonical(), pulled.error().problem)});
        }
      }
      if (most_held_ > before) fruitless = 0;
      if (fruitless == most_fruitless_rounds || SteadyClock::now() >= deadline_ || !has_item(hopeful, true)) {
        return summary(failures);
      }
      if (asked_pause_ > seconds(2)) {
        job_.reporter.info(event::waiting,
                           fmt::format("the registry is busy, and asks to wait {}", format_duration(asked_pause_)));
      }
      deadline_ += asked_pause_;
      const Duration back_off = std::chrono::milliseconds(fruitless > 0 ? 125 << fruitless : 0);
      TRY(pause_for(std::max(back_off, std::exchange(asked_pause_, {})), stop_));
    }
  }

 private:
  Result<PulledImage> attempt(RegistryRoute route) {
    worth_retrying_ = false;
    // Without credentials the image may still be public, so a fault here shows only if the pull fails too.
    const auto found = route.config.auth
                           ? route.config.auth
                           : find_credentials(job_.root, job_.keychain, route.endpoint.host, route.repository, stop_);
    route.config.auth = found.value_or(std::nullopt);
    job_.reporter.progress({fmt::format("pulling {} from {}", job_.image.canonical(), route.endpoint.host)});
    RegistrySession session(
        job_, route, [this] { return request_limit(); }, stop_);
    auto pulled = fetch_image(session);
    job_.reporter.progress({});
    if (pulled) pulled->source = route.endpoint.url();
    if (!pulled && !found) pulled.error().problem += fmt::format(" ({})", found.error().problem);
    worth_retrying_ = session.worth_retrying();
    asked_pause_ = std::max(asked_pause_, session.retry_after());
    return pulled;
  }

  // Silent mirrors must leave time for the routes after them.
  [[nodiscard]] Duration request_limit() const {
    const auto share = std::clamp<seconds>(pull_timeout / (std::ssize(routes_) + 1), seconds(2), seconds(20));
    return std::clamp<Duration>(deadline_ - SteadyClock::now(), seconds(1), share);
  }

  Result<PulledImage> fetch_image(RegistrySession& session) {
    const Manifest manifest = TRY(fetch_manifest(session));
    TRY(prepare_folder(manifest));
    const std::string text = TRY(read_file(TRY(fetch_blob(session, manifest.config)), largest_document));
    const ImageConfig config = TRY(in_context("the image's config", parse_image_config(text, {})));
    if (!config.platform.has_native_architecture()) return foreign(config.platform.text());
    PulledImage pulled{.id = manifest.config.digest};
    for (const Descriptor& layer : manifest.layers) pulled.layers.push_back(TRY(fetch_blob(session, layer)));
    return pulled;
  }

  Result<Manifest> fetch_manifest(RegistrySession& session) {
    const HttpHeaders accept{{"Accept", fmt::format("{}, {}, {}, {}", media_type::oci_index, media_type::docker_index,
                                                    media_type::oci_manifest, media_type::docker_manifest)}};
    std::string name = job_.image.digest.empty() ? job_.image.tag : job_.image.digest;
    for (int depth = 0; depth <= most_nested_indexes; ++depth) {
      const HttpResponse response = TRY(session.get("manifests/" + name, {.headers = accept}));
      // Docker-Content-Digest does not count: it proves nothing, and some registries get it wrong.
      if (is_digest(name) && name != digest_of(response.body)) {
        return fail(fmt::format("the manifest {} does not match its digest", name), "push the image there again");
      }
      const auto index = parse_index(response.body, {});
      if (!index) return in_context("its answer is not an image's manifest", parse_manifest(response.body, {}));
      const auto native = std::ranges::find_if(*index, [](auto& one) { return one.platform.is_native(); });
      if (native == index->end()) {
        Strings platforms;
        for (const IndexEntry& entry : *index) platforms.push_back(entry.platform.text());
        return foreign(join(platforms, ", "));
      }
      name = native->descriptor.digest;
    }
    return fail(fmt::format("its indexes are nested more than {} deep", most_nested_indexes));
  }

  static Failure foreign(const std::string& platforms) {
    return fail(fmt::format("the image is for {:?}, not for {}", platforms, native_platform().text()),
                "copy it there with all its platforms, as `skopeo copy --all` does");
  }

  // Drops the blobs of other images, and makes sure that this one's fit.
  Result<> prepare_folder(const Manifest& manifest) {
    std::map<std::string, std::uint64_t> sizes{{hex_of(manifest.config.digest), manifest.config.size}};
    for (const Descriptor& layer : manifest.layers) sizes[hex_of(layer.digest)] = layer.size;
    total_ = 0;
    finished_ = 0;
    for (const auto& [name, size] : sizes) total_ += size;
    std::uint64_t held = 0;
    for (const std::string& name : TRY(list_directory(job_.folder))) {
      if (!sizes.contains(name)) TRY(remove_path(job_.folder / name));
      if (const auto status = stat_path(job_.folder / name)) held += status->st_size;
    }
    TRY(make_directories(job_.folder.parent_path()));
    std::error_code unknown;  // On an error, `available` is the largest number.
    if (total_ <= held || total_ - held <= fs::space(job_.folder.parent_path(), unknown).available) return {};
    return os_failure(ENOSPC, fmt::format("store {} in {}", format_bytes(total_), job_.folder));
  }

  Result<fs::path> fetch_blob(RegistrySession& session, const Descriptor& wanted) {
    const fs::path path = job_.folder / hex_of(wanted.digest);
    PartialBlob blob(path, wanted);
    TRY(blob.open());
    const std::uint64_t offset = blob.size();
    // A cache may fetch the whole blob before it answers.
    HttpRequest request{.timeout = seconds(30), .first_byte_timeout = std::chrono::minutes(3)};
    if (offset > 0) request.headers["Range"] = fmt::format("bytes={}-", offset);
    request.sink = [&, first = true](const HttpResponse& head, std::string_view bytes) mutable -> Result<> {
      if (std::exchange(first, false)) {
        deadline_ = SteadyClock::now() + pull_timeout;
        if (head.status != 206) TRY(blob.start_over());  // The server cannot resume.
      }
      TRY(blob.append(bytes));
      return advance(finished_ + blob.size(), bytes.size());
    };
    if (offset < wanted.size) TRY(session.get("blobs/" + wanted.digest, std::move(request)));
    const auto verified = blob.verify();
    // The fault may lie in what an earlier attempt left, which is gone now.
    if (!verified && offset > 0 && !path_exists(path)) return fetch_blob(session, wanted);
    TRY(verified);
    finished_ += wanted.size;
    return path;
  }

  // The deadline moves on with each quarter of a mebibyte, so a download that only trickles runs out of time.
  Result<> advance(std::uint64_t held, std::uint64_t arrived) {
    constexpr std::uint64_t step = 256 * kib;
    most_held_ = std::max(most_held_, held);
    const std::uint64_t earlier = std::exchange(received_, received_ + arrived);
    const auto now = SteadyClock::now();
    if (earlier / step == received_ / step) return now < deadline_ ? Result<>{} : fail("the download is too slow");
    deadline_ = now + pull_timeout;
    if (now - last_shown_ < std::chrono::milliseconds(500)) return {};
    last_shown_ = now;
    const double rate = static_cast<double>(received_) / std::chrono::duration<double>(now - start_).count();
    job_.reporter.progress({fmt::format("pulling {}: {} of {}, {}/s", job_.image.canonical(), format_bytes(held),
                                        format_bytes(total_), format_bytes(static_cast<std::uint64_t>(rate)))});
    return {};
  }

  [[nodiscard]] Failure summary(const std::vector<std::optional<Error>>& failures) const {
    Strings answers;
    Strings remedies;
    for (std::size_t index = 0; index < routes_.size(); ++index) {
      const Error failure = failures[index].value_or(Error{.problem = "not tried, as time ran out"});
      answers.push_back(fmt::format("{}: {}", routes_[index].endpoint.url(), failure.problem));
      if (!failure.remedy.empty()) add_once(remedies, failure.remedy);
    }
    return fail(
        fmt::format("cannot pull {}: {}", job_.image.canonical(), join(answers, "; ")),
        remedies.empty() ? "check the network, the proxy and the mirrors in registries.yaml" : join(remedies, "; "));
  }

  const PullJob& job_;
  std::stop_token stop_;
  std::vector<RegistryRoute> routes_ = routes_to(job_.image, job_.registries);
  SteadyClock::time_point start_ = SteadyClock::now();
  SteadyClock::time_point deadline_ = start_ + pull_timeout;
  SteadyClock::time_point last_shown_ = start_;
  bool worth_retrying_ = false;
  Duration asked_pause_{};
  std::uint64_t total_ = 0;      // Of the image's blobs,
  std::uint64_t finished_ = 0;   // of those that this attempt has verified,
  std::uint64_t most_held_ = 0;  // and the most that any attempt got to.
  std::uint64_t received_ = 0;
};

}  // namespace

Result<PulledImage> pull_layers(const PullJob& job, const std::stop_token& stop) { return Pull(job, stop).run(); }

}  // namespace podstage
