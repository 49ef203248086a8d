#include "preload/import.h"

#include "base/files.h"
#include "base/log.h"
#include "preload/ingest.h"
#include "preload/progress.h"
#include "preload/space.h"
#include "preload/workers.h"
#include "runtime/runtimes.h"

namespace podstage {
namespace {

// Up to this size, a blob is hashed in memory.
constexpr std::uint64_t small_blob = 64 * kib;

std::size_t parallel_jobs() { return std::clamp(std::thread::hardware_concurrency(), 2U, 4U); }

// Every failure of the system or of containerd reads "cannot <action>: <cause>". The others lie with the file.
bool may_pass(const Error& failure) { return contains(failure.problem, "cannot "); }

Result<> require_promised(const TarEntry& entry, const std::string& digest) {
  const std::string promised = promised_digest(entry.name);
  if (promised.empty() || promised == digest) return {};
  return fail(fmt::format("the archive is corrupt: {} has the wrong digest, {}", entry.name, digest),
              "copy the file again, and compare its checksum with the original's");
}

// One thread decompresses into the spool, others hash what it wrote, and yet others hand whole images to containerd.
class ArchiveImport {
 public:
  ArchiveImport(Destination& destination, const Archive& archive)
      : destination_(destination),
        archive_(archive),
        spool_(destination.spool_folder(), destination.containerd_root()),
        on_stop_(destination.stop, [this] { abort_.request_stop(); }) {}

  Result<Imported> run() {
    note(destination_.is_open() ? start_ingest() : Result<>{});
    if (!abort_.stop_requested()) note(read());
    hashers_.wait();
    runtime_.wait();
    if (!abort_.stop_requested()) note(finish());
    for (Workers* workers : {&runtime_, &needed_, &others_}) workers->wait();
    if (destination_.stop.stop_requested()) return interrupted();
    if (runtime_failure_) return fail(*runtime_failure_);
    conclude();
    return std::move(outcome_);
  }

 private:
  enum class Urgency { runtime, needed, other };

  struct Resolved {
    NamedImage image;
    ImageContent content;
    std::size_t number = 0;
  };

  [[nodiscard]] const NodeConfig& config() const { return destination_.job.config; }
  [[nodiscard]] std::string file_name() const { return fs::path(archive_.file.name).filename(); }

  // The first such failure ends the import.
  void note(const Result<>& step) {
    if (step) return;
    const std::scoped_lock lock(mutex_);
    if (!abort_.stop_requested()) outcome_.record.failure = step.error();
    abort_.request_stop();
  }

  // This one leaves the other images alone.
  void note_image(const NamedImage& image, const Result<>& step) {
    if (step) return;
    const std::scoped_lock lock(mutex_);
    image_failures_.emplace(image.reference, in_context(image.reference.canonical(), step).error());
  }

  Result<> start_ingest() {
    auto lease = TRY(Lease::create(destination_.containerd()));
    const std::scoped_lock lock(mutex_);
    ingest_ = std::make_unique<Ingest>(destination_, spool_, std::move(lease));
    start_finished_images();
    return {};
  }

  Ingest* ingest() {
    const std::scoped_lock lock(mutex_);
    return ingest_.get();
  }

  // Refuses only what cannot fit even if every blob that containerd has is one of the archive's.
  Result<> check_room(std::uint64_t size) {
    const fs::path folder = destination_.spool_folder().parent_path();
    if (require_room(folder, size)) return {};
    if (destination_.is_open()) {
      for (const auto& [digest, blob] : TRY(list_blobs(destination_.containerd()))) size -= std::min(size, blob.size);
    } else if (path_exists(blob_path(folder, ""))) {
      return {};  // Unknown until containerd runs. Each blob is checked in its turn.
    }
    return require_room(folder, size);
  }

  Result<> read() {
    if (archive_.file.is_being_written()) {
      return fail("cannot import it yet: it is still being written", "wait until the copy has finished");
    }
    TarReader reader = TRY(TarReader::open(archive_.file.path, abort_.get_token()));
    const std::uint64_t file_size = archive_.file.stamp.size;
    TRY(check_room(reader.stated_size().value_or(file_size)));
    likely_size_ = likely_size(reader, file_size);
    TRY(make_directories(destination_.spool_folder().parent_path(), destination_.containerd_root() ? 0711 : 0700));
    TRY(make_directories(destination_.spool_folder(), 0700));
    Progress progress("reading " + file_name());
    while (const auto entry = TRY(reader.next())) {
      std::unique_lock lock(mutex_);
      const bool taken = TRY(index_.take(*entry, reader));
      start_finished_images();
      lock.unlock();
      if (!taken) TRY(read_blob(*entry, reader, progress));
      progress.show(reader.position(), file_size);
    }
    return {};
  }

  Result<> read_blob(const TarEntry& entry, TarReader& reader, Progress& progress) {
    std::string head;
    while (head.size() < std::min(entry.size, small_blob)) head += TRY(reader.read());
    const bool compressed = starts_compressed(head);
    if (head.size() == entry.size && entry.size <= small_blob)
      return arrived(entry, TRY(spool_.keep_bytes(head)), compressed);
    if (const std::string digest = promised_digest(entry.name); TRY(reuse(digest, entry.size, head))) {
      return arrived(entry, digest, compressed);
    }
    const std::shared_ptr<GrowingFile> file = TRY(spool_.create(entry.size));
    const Urgency urgency = urgency_of(entry);
    (urgency == Urgency::runtime ? runtime_ : hashers_)
        .add([=, this] { note(verify(entry, *file, compressed, urgency)); }, static_cast<int>(urgency));
    for (std::string_view piece = head; !piece.empty(); piece = TRY(reader.read())) {
      TRY(file->append(piece));
      progress.show(reader.position(), archive_.file.stamp.size);
    }
    return {};
  }

  // A blob that containerd has is neither written nor hashed again.
  Result<bool> reuse(const std::string& digest, std::uint64_t size, std::string_view head) {
    if (digest.empty()) return false;
    if (spool_.borrow(digest, size)) return true;
    const bool is_document = trim(head).starts_with('{');  // Those are read from the spool.
    if (is_document || ingest() == nullptr || !TRY(ingest()->hold(digest, size))) return false;
    spool_.keep({.digest = digest, .size = size});
    return true;
  }

  Urgency urgency_of(const TarEntry& entry) {
    const std::scoped_lock lock(mutex_);
    Urgency urgency = Urgency::other;
    for (const Reference& user : index_.users_of(entry)) {
      if (!has_runtime_ && !destination_.is_open() && is_runtime({user}, config())) return Urgency::runtime;
      if (destination_.is_needed({user})) urgency = Urgency::needed;
    }
    return urgency;
  }

  Result<> verify(const TarEntry& entry, GrowingFile& file, bool compressed, Urgency urgency) {
    std::unique_lock way(right_of_way_, std::defer_lock);
    if (urgency == Urgency::runtime) way.lock();
    const auto give_way = [&] {
      if (!way) const std::scoped_lock wait(right_of_way_);
    };
    const BlobFile blob = TRY(file.hash(give_way, abort_.get_token()));
    spool_.keep(blob);
    return arrived(entry, blob.digest, compressed);
  }

  Result<> arrived(const TarEntry& entry, const std::string& digest, bool compressed) {
    TRY(require_promised(entry, digest));
    const std::scoped_lock lock(mutex_);
    index_.add_blob(entry, digest, compressed);
    start_finished_images();
    return {};
  }

  Result<ImageContent> resolve(const NamedImage& image) {
    if (!image.manifest.empty()) TRY(spool_.keep_bytes(image.manifest));
    return resolve_image(image.target, spool_.source());
  }

  // An image's layers need not wait for the archive's end. Its record must, as index.json may still come.
  // A failure here comes again at that end, and is reported then.
  void start_finished_images() {
    for (NamedImage& image : index_.take_finished()) {
      start_runtime(image);
      finished_.push_back(std::move(image));
    }
    if (!ingest_) return;
    for (NamedImage& image : std::exchange(finished_, {})) {
      const bool needed = destination_.is_needed(image);
      // Streaming would slow the needed images down, and unpacking must leave room for the blobs still to come.
      if (!needed && (!destination_.containerd_root() || !ingest_->has_room(2 * likely_size_))) continue;
      (needed ? needed_ : others_).add([this, image = std::move(image)] {
        const auto content = resolve(image);
        if (content && !abort_.stop_requested()) std::ignore = ingest_->add_layers(image, *content);
      });
    }
  }

  void start_runtime(const NamedImage& image) {
    if (has_runtime_ || destination_.is_open() || !is_runtime(image, config())) return;
    const auto content = resolve(image);
    if (!content || content->id.empty()) return;
    has_runtime_ = true;
    runtime_.add([this, content = *content] {
      const Result<> opened = unpack_runtime(content).and_then([&] { return destination_.open(); });
      if (!opened) runtime_failure_ = opened.error();
      note(opened ? start_ingest() : opened);
    });
  }

  Result<> unpack_runtime(const ImageContent& content) {
    const std::scoped_lock way(right_of_way_);
    RuntimeImage image{config().runtime_image().qualified(), content.id, archive_.file.name};
    for (const ImageLayer& layer : content.layers) {
      image.layers.push_back(spool_.find(layer.descriptor.digest).value_or(BlobFile{}).path);
    }
    TRY(Runtimes(destination_.job.root, config().layout()).unpack(config().runtime_id(), image, destination_.stop));
    log::info(event::runtime_unpacked,
              fmt::format("unpacked the runtime into {} after {}", config().runtime_folder(), watch_.text()),
              {.image = image.reference});
    return {};
  }

  // At the archive's end, which shows that it is whole.
  Result<> finish() {
    std::unique_lock lock(mutex_);
    Strings& notes = outcome_.record.notes;
    const std::vector<NamedImage> images = TRY(index_.images(notes));
    if (images.empty()) notes.emplace_back("it holds no image with a name; save images by name, not by id");
    for (const NamedImage& image : images) start_runtime(image);
    lock.unlock();

    std::vector<Resolved> usable;
    std::size_t foreign = 0;
    for (const NamedImage& image : images) {
      auto content = resolve(image);
      if (!content) {
        note_image(image, fail(content.error()));
      } else if (content->id.empty()) {
        ++foreign;
      } else {
        usable.push_back({image, std::move(*content), usable.size()});
      }
    }
    if (foreign > 0) {
      notes.push_back(fmt::format("left out {} not built for {}", counted(foreign, "image"), native_platform().text()));
    }
    runtime_.wait();
    if (ingest_) {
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
    Progress progress("unpacking " + file_name());
    std::atomic<std::uint64_t> unpacked = 0;
    for (const bool needed : {true, false}) {
      for (const Resolved& one : images) {
        if (destination_.is_needed(one.image) != needed) continue;
        (needed ? needed_ : others_).add([&] {
          if (!abort_.stop_requested()) note_image(one.image, add_image(one));
          progress.show(unpacked += one.content.unpacked_size(), total);
        });
      }
      // Streaming takes so much of the processor that the control plane must have it alone.
      if (!destination_.containerd_root()) needed_.wait();
    }
    needed_.wait();
    others_.wait();
  }

  Result<> add_image(const Resolved& one) {
    TRY(ingest_->add_image(one.image, one.content));
    const bool changed = TRY(destination_.pins().pin(one.image, {archive_.place, one.number}));
    destination_.announce();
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
    if (ingest_) {
      outcome_.bytes_written = ingest_->bytes_written();
      if (const auto cause = ingest_->why_not_unpacked()) log_not_unpacked(*cause);
    }
    bool is_final = !record.failure || !may_pass(*record.failure);
    for (const auto& [image, failure] : image_failures_) is_final = is_final && !may_pass(failure);
    if (is_final) record.stamp = archive_.file.stamp;
    if (!record.failure && !image_failures_.empty()) {
      record.failure = image_failures_.begin()->second;
      if (const std::size_t more = image_failures_.size() - 1; more > 0) {
        record.failure->problem += fmt::format(" (and {})", counted(more, "more image"));
      }
    }
    if (!record.failure) return;
    record.failure = about_file(archive_.file.name, *record.failure);
    if (ingest_) ingest_->abandon();
    std::set<Reference> withheld(archive_.record.withheld.begin(), archive_.record.withheld.end());
    for (const NamedImage& image : archive_.record.images) withheld.insert(image.reference);
    for (const NamedImage& image : index_.names()) withheld.insert(image.reference);
    for (const NamedImage& image : archive_.names.value_or(std::vector<NamedImage>{})) withheld.insert(image.reference);
    for (const NamedImage& image : record.images) withheld.erase(image.reference);
    record.withheld.assign(withheld.begin(), withheld.end());
  }

  void log_not_unpacked(const std::string& cause) const {
    log::warning(event::none, {Origin{archive_.file.name}, "some images are imported but not unpacked: " + cause,
                               "nothing is lost; containerd unpacks each when a pod first uses it"});
  }

  Destination& destination_;
  const Archive& archive_;
  Stopwatch watch_;
  Spool spool_;
  std::stop_source abort_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::uint64_t likely_size_ = 0;
  std::optional<Error> runtime_failure_;
  std::mutex right_of_way_;  // Held by work on the runtime, for which all other hashing pauses.

  std::mutex mutex_;  // For all from here to the workers.
  ArchiveIndex index_;
  std::vector<NamedImage> finished_;  // Waiting for containerd.
  bool has_runtime_ = false;
  std::unique_ptr<Ingest> ingest_;
  std::map<std::size_t, ImportedImage> done_;
  std::map<Reference, Error> image_failures_;
  Imported outcome_;

  Workers hashers_{parallel_jobs()};
  Workers runtime_{1};
  Workers needed_{parallel_jobs()};
  Workers others_{parallel_jobs()};
};

}  // namespace

Result<Imported> import_archive(Destination& destination, const Archive& archive) {
  return ArchiveImport(destination, archive).run();
}

}  // namespace podstage
