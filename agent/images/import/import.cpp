#include "images/import/import.h"

#include "base/durable.h"
#include "base/files.h"
#include "images/import/archive_reader.h"
#include "images/import/blob_uploader.h"
#include "images/import/space.h"
#include "images/runtime/runtimes.h"

namespace podstage {
namespace {

// Hands each image to containerd as the ArchiveReader finishes it, once the runtime has brought that containerd up.
class ArchiveImport {
 public:
  ArchiveImport(ImportTarget& target, const Archive& archive)
      : target_(target),
        archive_(archive),
        spool_(target.spool_folder(), target.containerd_root(), abort_.get_token()),
        on_stop_(target.stop, [this] { abort_.request_stop(); }) {}

  Result<Imported> run() {
    note(target_.is_open() ? start_uploader() : Result<>{});
    if (!abort_.stop_requested()) note(read());
    runtime_.wait();
    if (!abort_.stop_requested()) note(finish());
    for (ThreadPool* pool : {&runtime_, &needed_, &others_}) pool->wait();
    if (target_.stop.stop_requested()) return interrupted();
    if (runtime_failure_) return fail(*runtime_failure_);
    conclude();
    return std::move(outcome_);
  }

 private:
  struct Resolved {
    NamedImage image;
    ImageContent content;
    std::size_t number = 0;
  };

  [[nodiscard]] const NodeConfig& config() const { return target_.job.config; }
  [[nodiscard]] std::string file_name() const { return fs::path(archive_.file.name).filename(); }

  // The first such failure ends the import.
  void note(const Result<>& step) {
    if (step) return;
    const std::scoped_lock lock(mutex_);
    if (!abort_.stop_requested()) outcome_.record.failure = step.error();
    abort_.request_stop();
  }

  // This failure affects only its own image.
  void note_image(const NamedImage& image, const Result<>& step) {
    if (step) return;
    const std::scoped_lock lock(mutex_);
    image_failures_.emplace(image.reference, in_context(image.reference.canonical(), step).error());
  }

  Result<> start_uploader() {
    auto lease = TRY(Lease::create(target_.containerd()));
    const std::scoped_lock lock(mutex_);
    uploader_ = std::make_unique<BlobUploader>(target_, spool_, std::move(lease));
    spool_.begin_write_back();
    start_finished_images();
    return {};
  }

  BlobUploader* uploader() {
    const std::scoped_lock lock(mutex_);
    return uploader_.get();
  }

  // Refuses only what cannot fit even if every blob that containerd has is one of the archive's.
  Result<> check_room(std::uint64_t size) {
    const fs::path folder = target_.spool_folder().parent_path();
    if (require_room(folder, size)) return {};
    if (target_.is_open()) {
      for (const auto& [digest, blob] : TRY(list_blobs(target_.containerd()))) size -= std::min(size, blob.size);
    } else if (path_exists(blob_path(folder, ""))) {
      return {};  // Unknown until containerd runs. Each blob is checked in its turn.
    }
    return require_room(folder, size);
  }

  Result<> read() {
    if (archive_.file.is_being_written()) {
      return fail(ErrorKind::system, "cannot import it yet: it is still being written",
                  "wait until the copy has finished");
    }
    TarReader reader = TRY(TarReader::open(archive_.file.path, abort_.get_token()));
    const std::uint64_t file_size = archive_.file.stamp.size;
    TRY(check_room(reader.stated_size().value_or(file_size)));
    likely_size_ = likely_size(reader, file_size);
    // All is written twice: as a blob, and unpacked. What memory cannot hold until the end must go to the disk sooner.
    const std::uint64_t may_wait = room_for_unwritten_data() * 3 / 4;  // The size may be a guess.
    spool_.plan_write_back(2 * likely_size_ - std::min(2 * likely_size_, may_wait));
    TRY(make_directories(target_.spool_folder().parent_path(), target_.containerd_root() ? 0711 : 0700));
    TRY(make_directories(target_.spool_folder(), 0700));
    ProgressMeter progress(target_.job.reporter, "reading " + file_name());
    reader_.read(reader, progress, file_size, abort_.get_token());
    return {};
  }

  ArchiveReader::Hooks reader_hooks() {
    return {.urgency = std::bind_front(&ArchiveImport::urgency_of, this),
            .is_stored =
                [this](const std::string& digest, std::uint64_t size) {
                  return uploader() == nullptr ? false : uploader()->hold(digest, size);
                },
            .on_runtime_layers = std::bind_front(&ArchiveImport::stage_runtime, this),
            .on_image =
                [this](NamedImage image) {
                  const std::scoped_lock lock(mutex_);
                  start_runtime(image);
                  finished_.push_back(std::move(image));
                  start_finished_images();
                },
            .on_failure = [this](const Error& failure) { note(fail(failure)); }};
  }

  [[nodiscard]] bool awaits(const NamedImage& runtime) const {
    return !has_runtime_ && !target_.is_open() && is_runtime(runtime, config());
  }

  [[nodiscard]] Urgency urgency_of(const Reference& image) const {
    if (awaits({image})) return Urgency::runtime;
    return target_.is_needed({image}) ? Urgency::needed : Urgency::other;
  }

  Result<ImageContent> resolve(const NamedImage& image) {
    if (!image.manifest.empty()) TRY(spool_.keep_bytes(image.manifest));
    return resolve_image(image.target, spool_.source());
  }

  // An image's layers need not wait for the archive's end. Its final record must, as index.json may still come.
  // A failure here comes again at that end, and is reported then.
  void start_finished_images() {
    if (!uploader_) return;
    for (NamedImage& image : std::exchange(finished_, {})) {
      const bool needed = target_.is_needed(image);
      // Streaming would slow the needed images down, and unpacking must leave room for the blobs still to come.
      if (!needed && (!target_.shortcut() || !uploader_->has_room(2 * likely_size_))) continue;
      (needed ? needed_ : others_).add([this, needed, image = std::move(image)] {
        if (abort_.stop_requested()) return;
        const auto content = resolve(image);
        if (!content || !uploader_->unpack_layers(image, *content)) return;
        if (needed && target_.job.node_boots && content->kind == ImageContent::Kind::image) {
          std::ignore = uploader_->add_image(image, *content).and_then([&] { return target_.offer(image); });
        }
      });
    }
  }

  // A failure here comes again in unpack_runtime(), if the config shows that this is the node's runtime.
  void stage_runtime(const Strings& digests) {
    std::vector<fs::path> layers;
    for (const std::string& digest : digests) layers.push_back(spool_.file_of(digest).value_or(BlobFile{}).path);
    runtime_.add([this, layers] {
      if (staged_) return;
      if (auto staged = runtimes_.stage(layers, abort_.get_token())) staged_ = std::move(*staged);
    });
  }

  void start_runtime(const NamedImage& image) {
    if (!awaits(image)) return;
    const auto content = resolve(image);
    if (!content || content->id.empty()) return;
    has_runtime_ = true;
    runtime_.add([this, content = *content] {
      const Result<> opened = unpack_runtime(content).and_then([&] { return target_.open(); });
      if (!opened) runtime_failure_ = opened.error();
      note(opened ? start_uploader() : opened);
    });
  }

  Result<> unpack_runtime(const ImageContent& content) {
    RuntimeImage image{config().runtime_image().qualified(), content.id, archive_.file.name};
    for (const ImageLayer& layer : content.layers) {
      image.layers.push_back(TRY(spool_.file_of(layer.descriptor.digest)).path);
    }
    TRY(runtimes_.unpack(config().runtime_id(), image, target_.stop, std::move(staged_)));
    target_.job.reporter.info(
        event::runtime_unpacked,
        fmt::format("unpacked the runtime into {} after {}", config().runtime_folder(), watch_.text()),
        {.image = image.reference});
    return {};
  }

  // At the archive's end, which shows that it is whole.
  Result<> finish() {
    std::unique_lock lock(mutex_);
    Strings& notes = outcome_.record.notes;
    const std::vector<NamedImage> images = TRY(reader_.index().images(notes));
    if (images.empty()) notes.emplace_back("it holds no image with a name; save images by name, not by id");
    for (const NamedImage& image : images) start_runtime(image);
    lock.unlock();

    std::vector<Resolved> usable;
    std::size_t foreign = 0;
    std::map<Reference, int> claims;
    for (const NamedImage& image : images) ++claims[image.reference];
    for (NamedImage image : images) {
      if (abort_.stop_requested()) return {};
      auto content = resolve(image);
      if (!content) {
        note_image(image, fail(content.error()));
      } else if (content->kind == ImageContent::Kind::foreign_image) {
        ++foreign;
      } else {
        // Hauler lists an image's signatures under that image's own name, which must stay the image's.
        if (content->kind == ImageContent::Kind::artifact && claims[image.reference] > 1) image.forget_tag();
        usable.push_back({std::move(image), std::move(*content), usable.size()});
      }
    }
    if (foreign > 0) {
      notes.push_back(fmt::format("left out {} not built for {}", counted(foreign, "image"), native_platform().text()));
    }
    runtime_.wait();
    if (uploader_) {
      add_images(std::move(usable));
    } else {
      for (const Resolved& one : usable) done_.emplace(one.number, ImportedImage{one.image});
    }
    return {};
  }

  void add_images(std::vector<Resolved> images) {
    // The largest first, so that no long one is left to run alone at the end.
    std::ranges::stable_sort(images, std::greater{}, [](const Resolved& one) { return one.content.unpacked_size(); });
    std::uint64_t total = 0;
    for (const Resolved& one : images) total += one.content.unpacked_size();
    ProgressMeter progress(target_.job.reporter, "unpacking " + file_name());
    std::atomic<std::uint64_t> unpacked = 0;
    for (const bool needed : {true, false}) {
      for (const Resolved& one : images) {
        if (target_.is_needed(one.image) != needed) continue;
        (needed ? needed_ : others_).add([&] {
          if (!abort_.stop_requested()) note_image(one.image, add_image(one));
          progress.show(unpacked += one.content.unpacked_size(), total);
        });
      }
      if (needed && !target_.shortcut()) await_needed_layers(images);
    }
    needed_.wait();
    others_.wait();
  }

  // Streaming takes so much of the processor that the control plane must have it alone. Unpacking leaves a core free.
  void await_needed_layers(const std::vector<Resolved>& images) {
    for (const Resolved& one : images) {
      if (abort_.stop_requested() || !target_.is_needed(one.image)) continue;
      std::ignore = uploader_->store_layers(one.image, one.content);  // add_image() reports a failure.
    }
  }

  Result<> add_image(const Resolved& one) {
    TRY(uploader_->add_image(one.image, one.content));
    const bool changed = TRY(target_.pins().pin(one.image, {archive_.place, one.number},
                                                archive_.is_recorded() ? &target_.imported_before : nullptr));
    target_.announce();
    ImportedImage image{one.image};
    image.id = one.content.id;
    image.manifest.clear();
    for (const ImageBlob& blob : one.content.blobs) image.blobs.push_back(blob.descriptor.digest);
    const std::scoped_lock lock(mutex_);
    if (changed) outcome_.changed.push_back(image.reference.canonical());
    done_.emplace(one.number, std::move(image));
    return {};
  }

  void conclude() {
    ArchiveRecord& record = outcome_.record;
    for (auto& [number, image] : done_) record.images.push_back(std::move(image));
    std::ranges::sort(outcome_.changed);
    if (uploader_) {
      outcome_.bytes_written = uploader_->bytes_written();
      if (const auto cause = uploader_->why_not_unpacked()) log_not_unpacked(*cause);
    }
    bool is_final = !record.failure || !record.failure->transient();
    for (const auto& [image, failure] : image_failures_) is_final = is_final && !failure.transient();
    if (is_final) record.stamp = archive_.file.stamp;
    if (!record.failure && !image_failures_.empty()) {
      record.failure = image_failures_.begin()->second;
      if (const std::size_t more = image_failures_.size() - 1; more > 0) {
        record.failure->problem += fmt::format(" (and {})", counted(more, "more image"));
      }
    }
    if (!record.failure) return;
    record.failure = about_file(archive_.file.name, *record.failure);
    if (uploader_) uploader_->abandon();
    std::set<Reference> withheld(archive_.record.withheld.begin(), archive_.record.withheld.end());
    for (const NamedImage& image : archive_.record.images) withheld.insert(image.reference);
    for (const NamedImage& image : reader_.index().names()) withheld.insert(image.reference);
    for (const NamedImage& image : archive_.names.value_or(std::vector<NamedImage>{})) withheld.insert(image.reference);
    for (const NamedImage& image : record.images) withheld.erase(image.reference);
    record.withheld.assign(withheld.begin(), withheld.end());
  }

  void log_not_unpacked(const std::string& cause) const {
    target_.job.reporter.warning(event::none,
                                 {Origin{archive_.file.name}, "some images are imported but not unpacked: " + cause,
                                  "nothing is lost; containerd unpacks each when a pod first uses it"});
  }

  ImportTarget& target_;
  const Archive& archive_;
  Stopwatch watch_;
  std::stop_source abort_;
  Spool spool_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::uint64_t likely_size_ = 0;

  const Runtimes runtimes_{target_.job.root, config().layout()};
  std::atomic<bool> has_runtime_ = false;
  // These two belong to runtime_'s thread.
  std::unique_ptr<StagedLayers> staged_;
  std::optional<Error> runtime_failure_;

  std::mutex mutex_;                  // For all from here to the pool.
  std::vector<NamedImage> finished_;  // Waiting for containerd.
  std::unique_ptr<BlobUploader> uploader_;
  std::map<std::size_t, ImportedImage> done_;
  std::map<Reference, Error> image_failures_;
  Imported outcome_;

  ThreadPool runtime_{1};
  ThreadPool needed_{parallel_jobs()};
  ThreadPool others_{parallel_jobs(),
                     target_.job.node_boots ? ThreadPool::Priority::idle : ThreadPool::Priority::normal};
  ArchiveReader reader_{spool_, reader_hooks()};
};

}  // namespace

Result<Imported> import_archive(ImportTarget& target, const Archive& archive) {
  return ArchiveImport(target, archive).run();
}

}  // namespace podstage
