#include "images/preload/preload.h"

#include <malloc.h>

#include "base/files.h"
#include "images/folder/rke2_cache.h"
#include "images/import/import.h"
#include "images/preload/last_import.h"
#include "images/preload/pulls.h"
#include "images/runtime/pull.h"
#include "images/runtime/runtimes.h"

namespace podstage {
namespace {

template <class Test>
bool names_any(const Archive& archive, const Test& test) {
  return archive.names && std::ranges::any_of(*archive.names, test);
}

bool has_official_name(const Archive& archive) {
  return fs::path(archive.file.name).filename().native().starts_with("rke2-images");
}

// One look at the folder and at containerd. It starts the pulls that are needed, and waits for none.
class PreloadRound {
 public:
  PreloadRound(const PreloadJob& job, Pulls& pulls, const std::stop_token& stop)
      : job_(job),
        config_(job.config),
        pulls_(pulls),
        folder_(scan_image_folder(job.root, job.config.layout())),
        before_(read_catalog(job.root, job.config.layout())),
        target_(job, before_.targets(), stop),
        archives_(match_archives(folder_, before_)) {}

  Result<PreloadReport> run() {
    TRY(remove_path(target_.spool_folder()));  // A crashed import may have left it.
    for (Archive& archive : archives_) {
      if (archive.is_recorded()) continue;
      std::ignore = archive.read_names(/*head_only=*/true, target_.stop);  // The import will say what is wrong.
      unread_.insert(&archive);
    }
    TRY(provide_runtime());
    if (!target_.is_open()) return PreloadReport{.is_interim = true};
    TRY(check_recorded_archives());
    TRY(provide_needed_images());
    for (Archive* archive : in_order()) {
      if (unread_.contains(archive) && has_official_name(*archive)) TRY(import(*archive));
    }
    job_.on_add_ons();
    for (Archive* archive : in_order()) {
      if (unread_.contains(archive)) TRY(import(*archive));
    }
    TRY(provide_listed_images());
    if (target_.stop.stop_requested()) return interrupted();
    // While a file cannot be read, nobody knows which pins are its own.
    if (folder_.unreadable.empty()) report_.released = TRY(target_.pins().release_unclaimed());
    TRY(target_.unsynced().sync());
    conclude(pulls_.end_round());
    return std::move(report_);
  }

 private:
  // How likely an archive is to hold an image that the node needs. Some list their images only at their end.
  enum class Prospect { names_one, official_file_name, unknown, names_none };

  // The best prospect first, and of the unknown ones the smallest, as it is the quickest to read. Otherwise the last
  // file name comes first: it wins a tag that two archives share, so the other need not be pinned and then replaced.
  std::vector<Archive*> in_order() {
    using enum Prospect;
    std::multimap<std::pair<Prospect, std::uint64_t>, Archive*> ranked;
    for (auto archive = archives_.rbegin(); archive != archives_.rend(); ++archive) {
      const bool official = has_official_name(*archive);
      if (archive->names) {
        ranked.insert({{names_needed(*archive) ? names_one : names_none, 0}, &*archive});
      } else {
        ranked.insert({{official ? official_file_name : unknown, official ? 0 : archive->file.stamp.size}, &*archive});
      }
    }
    std::vector<Archive*> order;
    for (const auto& [rank, archive] : ranked) order.push_back(archive);
    return order;
  }

  [[nodiscard]] bool names_needed(const Archive& archive) const {
    return names_any(archive, [&](const NamedImage& image) { return target_.is_needed(image); });
  }

  Result<> import(Archive& archive) {
    Imported imported = TRY(import_archive(target_, archive));
    if (!target_.is_open() && !imported.record.failure) {
      // It lacks the runtime, and must be read again when there is a containerd.
      archive.names.emplace(imported.record.images.begin(), imported.record.images.end());
      for (const std::string& note : imported.record.notes) runtime_hints_.push_back(archive.file.name + ": " + note);
      return {};
    }
    Strings& changed = archive.is_recorded() ? report_.restored : report_.imported;
    changed.insert(changed.end(), imported.changed.begin(), imported.changed.end());
    report_.bytes_written += imported.bytes_written;
    // Without a containerd, the images that were in order have not been imported either.
    if (!target_.is_open() && !imported.record.images.empty()) {
      imported.record.stamp = {};
    } else {
      unread_.erase(&archive);
    }
    archive.set_record(std::move(imported.record));
    read_.insert(&archive);
    if (archive.record.failure && target_.is_open() && !target_.containerd().ping()) {
      return fail(*archive.record.failure);
    }
    return {};
  }

  Result<> provide_runtime() {
    if (Runtimes(job_.root, config_.layout()).is_complete(config_.runtime_id())) return target_.open();
    const auto is_it = [&](const NamedImage& image) { return is_runtime(image, config_); };
    for (Archive* archive : in_order()) {
      if (!archive->names || names_any(*archive, is_it)) TRY(import(*archive));
      if (target_.is_open()) return {};
    }
    for (const Archive& archive : archives_) {
      const auto is_withheld = [&](const Reference& image) { return is_it({image}); };
      if (!has_failed(archive) || std::ranges::none_of(archive.record.withheld, is_withheld)) continue;
      return fail(*archive.record.failure);
    }
    return pull_runtime_until_an_archive_comes();
  }

  // The next round resumes the download, if that archive does not hold the runtime.
  Result<> pull_runtime_until_an_archive_comes() {
    std::stop_source cancel;
    const std::stop_callback on_stop(target_.stop, [&] { cancel.request_stop(); });
    const std::jthread lookout([&](const std::stop_token& ended) {
      const auto is_new = [&](const ArchiveFile& file) {
        return std::ranges::count(folder_.archives, file.stamp, &ArchiveFile::stamp) == 0 && !file.is_being_written();
      };
      while (pause_for(std::chrono::seconds(1), ended)) {
        if (std::ranges::any_of(scan_image_folder(job_.root, config_.layout()).archives, is_new)) cancel.request_stop();
      }
    });
    const Result<> pulled = pull_runtime(job_.root, config_, job_.registries, job_.reporter, cancel.get_token());
    if (target_.stop.stop_requested()) return interrupted();
    if (pulled) return target_.open();
    return cancel.stop_requested() ? Result<>{} : no_runtime(pulled.error());
  }

  [[nodiscard]] bool has_failed(const Archive& archive) const {
    return archive.record.failure && (archive.is_recorded() || read_.contains(&archive));
  }

  [[nodiscard]] Failure no_runtime(const Error& pull_failure) const {
    const Reference wanted = config_.runtime_image();
    Strings lines{
        fmt::format("no archive in {} holds the runtime image {}", config_.layout().images(), wanted.canonical())};
    for (const Archive& archive : archives_) {
      if (has_failed(archive)) {
        lines.push_back(fmt::format("{}: {}", archive.file.name, archive.record.failure->problem));
      }
      for (const NamedImage& image : archive.names.value_or(std::vector<NamedImage>{})) {
        if (fs::path(image.reference.repository).filename() != fs::path(wanted.repository).filename()) continue;
        lines.push_back(fmt::format("{} holds {}", archive.file.name, image.reference.canonical()));
      }
    }
    for (const Error& error : folder_.unreadable) lines.push_back(error.problem);
    lines.insert(lines.end(), runtime_hints_.begin(), runtime_hints_.end());
    lines.push_back(pull_failure.problem);
    std::string remedy =
        fmt::format("put the archive of {} there, or name the release that you have with --release or podstage-release",
                    config_.release.version.text());
    if (!pull_failure.remedy.empty()) remedy += "; to pull it: " + pull_failure.remedy;
    return fail(join(lines, "\n  "), std::move(remedy));
  }

  // An unchanged archive is read again only if containerd has lost one of its blobs.
  Result<> check_recorded_archives() {
    std::vector<Archive*> recorded;
    for (Archive& archive : archives_) {
      if (!archive.is_recorded() || read_.contains(&archive)) continue;
      recorded.push_back(&archive);
      for (std::size_t number = 0; const NamedImage& image : archive.record.images) {
        target_.pins().claim(image, {archive.place, number++});
      }
    }
    if (recorded.empty()) return {};
    // Twice after a repair: a blob is safe from the collector only once a record leads to it.
    if (TRY(repair_records(recorded))) TRY(repair_records(recorded));
    target_.announce();
    return {};
  }

  Result<bool> repair_records(const std::vector<Archive*>& recorded) {
    const StoredBlobs blobs = TRY(list_blobs(target_.containerd()));
    const std::size_t restored = report_.restored.size();
    for (Archive* archive : recorded) {
      for (std::size_t number = 0; const ImportedImage& image : archive->record.images) {
        const Pins::Place place{archive->place, number++};
        if (!std::ranges::all_of(image.blobs, [&](const std::string& digest) { return blobs.contains(digest); })) {
          unread_.insert(archive);
          report_.restored.push_back(image.reference.canonical());
        } else if (TRY(target_.pins().pin(image, place, &target_.imported_before))) {
          report_.restored.push_back(image.reference.canonical());
        }
      }
    }
    return report_.restored.size() > restored;
  }

  // Site archives come after this, so that they never delay a static pod.
  Result<> provide_needed_images() {
    const std::vector<Archive*> order = in_order();
    for (Archive* archive : order) {
      if (unread_.contains(archive) && names_needed(*archive)) TRY(import(*archive));
    }
    const auto all_there = [&]() -> Result<bool> {
      bool all = true;
      for (const NeededImage& image : job_.needed) all = TRY(adopt(image.reference)) && all;
      target_.announce();
      return all;
    };
    for (Archive* archive : order) {
      if (!unread_.contains(archive) || archive->names) continue;
      if (TRY(all_there())) break;
      TRY(import(*archive));
    }
    for (const NeededImage& image : job_.needed) TRY(adopt_or_pull(image.reference, std::nullopt));
    target_.announce();
    return {};
  }

  Result<> provide_listed_images() {
    for (const ListFile& list : folder_.lists) {
      for (const auto& [image, origin] : list.content.images) {
        TRY(list.generated ? adopt(image).map([](bool) {}) : adopt_or_pull(image, origin));
      }
    }
    for (const Reference& image : job_.keep) TRY(adopt(image));
    for (const Archive& archive : archives_) {
      for (const Reference& image : archive.record.withheld) TRY(adopt(image));
    }
    return {};
  }

  // Pins the image if containerd has it, and says whether it does.
  Result<bool> adopt(const Reference& image) {
    const Pins::Adopted adopted = TRY(target_.pins().adopt(image));
    if (adopted == Pins::Adopted::absent) return false;
    if (adopted == Pins::Adopted::pinned && before_.listed.contains(image.canonical())) {
      report_.restored.push_back(image.canonical());
    }
    return true;
  }

  Result<> adopt_or_pull(const Reference& image, const std::optional<Origin>& origin) {
    if (TRY(adopt(image))) {
      listed_.insert(image.canonical());
      return {};
    }
    if (before_.listed.contains(image.canonical())) listed_.insert(image.canonical());  // Its pull restores it.
    const auto is_it = [&](const Reference& named) { return provides({named}, image, config_.settings); };
    const auto withholds_it = [&](const Archive& one) {
      return has_failed(one) && std::ranges::any_of(one.record.withheld, is_it);
    };
    if (std::ranges::none_of(archives_, withholds_it))
      pulls_.ask(image, origin,
                 before_.listed.contains(image.canonical()) ? Pulls::Purpose::restore : Pulls::Purpose::provide);
    return {};
  }

  void conclude(const Pulls::Outcome& pulls) {
    using Source = PreloadFailure::Source;
    std::vector<PreloadFailure>& failures = report_.failures;
    Catalog catalog{.listed = listed_};
    for (const Archive& archive : archives_) {
      catalog.archives[archive.file.name] = archive.record;
      if (archive.record.failure) failures.push_back({Source::archive, *archive.record.failure});
      report_.worth_retrying |= !archive.is_recorded();
      for (const std::string& note : archive.record.notes) {
        report_.warnings.push_back({.problem = {Origin{archive.file.name}, note}});
      }
    }
    for (const Error& error : folder_.unreadable) {
      failures.push_back({is_list_name(error.origin->file) ? Source::list : Source::archive, error});
    }
    for (const ListFile& list : folder_.lists) {
      if (list.content.problem) failures.push_back({Source::list, *list.content.problem});
    }
    failures.insert(failures.end(), pulls.failures.begin(), pulls.failures.end());
    report_.worth_retrying |= !pulls.failures.empty() || !folder_.unreadable.empty();
    report_.pulled = pulls.pulled;
    report_.restored.insert(report_.restored.end(), pulls.restored.begin(), pulls.restored.end());
    report_.is_interim = pulls.running > 0;
    for (const Result<>& written :
         {write_catalog(job_.root, config_.layout(), catalog),
          job_.keep_rke2_cache ? update_rke2_cache(job_.root, config_.layout(), archives_) : Result<>{}}) {
      if (written) continue;
      failures.push_back({Source::bookkeeping, {.problem = written.error().problem, .remedy = written.error().remedy}});
      report_.worth_retrying = true;
    }

    for (const Error& note : folder_.notes) report_.warnings.push_back({.problem = note});
    for (const auto& [image, problem] : find_conflicts(job_.root, config_, archives_)) {
      report_.warnings.push_back({event::image_conflict, problem, image});
    }
    for (const auto& [image, user] : job_.needed) {
      if (!target_.pins().is_pinned(image)) add_once(report_.missing, image);
    }
    const std::set<std::string> restored(report_.restored.begin(), report_.restored.end());
    report_.restored.clear();
    std::ranges::copy_if(restored, std::back_inserter(report_.restored), [&](const std::string& name) {
      return target_.pins().is_pinned(parse_reference(name).value_or(Reference{}));
    });
    report_.images = target_.pins().count();
  }

  const PreloadJob& job_;
  const NodeConfig& config_;
  Pulls& pulls_;
  const ImageFolder folder_;
  const Catalog before_;
  ImportTarget target_;
  std::vector<Archive> archives_;
  std::set<const Archive*> unread_;  // Still to be imported in this pass.
  std::set<const Archive*> read_;
  Strings runtime_hints_;
  std::set<std::string> listed_;
  PreloadReport report_;
};

}  // namespace

Result<PreloadReport> preload(const PreloadJob& job, const std::stop_token& stop) {
  Result<PreloadReport> report = catching([&]() -> Result<PreloadReport> {
    // A pass that fails must not wait for its pulls.
    std::stop_source ended;
    const std::stop_callback on_stop(stop, [&] { ended.request_stop(); });
    Pulls pulls(job, ended.get_token());
    const ScopeGuard end([&] { ended.request_stop(); });
    for (bool is_due = false;;) {
      const Stopwatch watch;
      pulls.begin_round(/*retry=*/is_due);
      PreloadReport round = TRY(PreloadRound(job, pulls, stop).run());
      round.duration = watch.elapsed();
      if (const auto recorded = record_import(job.root, job.config.layout(), round); !recorded) {
        round.warnings.push_back({event::none, recorded.error()});
      }
      if (!round.is_interim) return round;
      job.on_interim(round);
      while (!(is_due = job.take_due()) && pulls.are_all_running()) TRY(pause_for(std::chrono::milliseconds(50), stop));
    }
  });
  job.reporter.progress({});
  ::malloc_trim(0);  // The service is idle for days after this.
  return report;
}

}  // namespace podstage
