#include "cluster/deploy.h"

#include <semaphore>
#include <thread>

#include "addons/holds.h"
#include "base/crypto.h"
#include "base/lock.h"
#include "cluster/node_annotations.h"
#include "cluster/task.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

const fs::path deploy_note = run_directory / "manifests.json";
constexpr const char* kinds_annotation = "addon.k3s.cattle.io/gvks";

// One Addon's files, until the cluster has what they say.
class AddonDeploy {
 public:
  AddonDeploy(const Attempt& attempt, const ChartChoice& choice, const Addon& addon, const AddonContent& content)
      : attempt_(attempt),
        choice_(choice),
        addon_(addon),
        is_sound_(content.errors.empty()),
        checksum_(content.checksum) {
    report.failed = content.errors;
    for (const ManifestObject& object : content.objects) {
      objects_.push_back(set_.marked(choice.injected(object.json)));
      origins_.push_back(object.origin);
    }
  }

  ClusterReport report;

  // `facts` is for a bundled one.
  void try_once(const std::function<Result<ChartFacts>()>& facts) {
    report.waiting.clear();
    const Result<> tried = catching([&]() -> Result<> {
      if (is_bundled() && is_held(TRY(facts()))) return {};
      Objects objects(attempt_.client, attempt_.stop);
      for (std::size_t index = 0; index < objects_.size(); ++index)
        report.apply(objects, objects_[index], origins_[index]);
      if (is_sound_ && report.is_complete() && report.refused == 0) report.failed.clear();  // Those have passed.
      // What has failed may be meant to replace what would be pruned.
      return report.is_complete() && report.failed.empty() ? finish(objects) : Result<>{};
    });
    if (!tried) add_once(report.waiting, tried.error());
  }

 private:
  [[nodiscard]] bool is_bundled() const { return has_item(choice_.files(), addon_.name + ".yaml"); }

  bool is_held(const ChartFacts& facts) {
    const auto chart = std::ranges::find_if(objects_, is_helm_chart);
    const auto hold =
        hold_on_chart(addon_.name, chart == objects_.end() ? Json() : *chart, choice_, attempt_.config, facts);
    if (report.retried.erase(addon_.name) > 0) report.failed.clear();
    if (hold) report.failed = {*hold}, report.retried.insert(addon_.name);
    return hold.has_value();
  }

  Result<> finish(Objects& objects) {
    Json record = bare_object("k3s.cattle.io/v1", "Addon", set_.owner_namespace, addon_.name);
    const Json before = TRY(objects.find(record));
    Strings kinds;
    for (const Json& object : objects_) add_once(kinds, kind_text(object));
    std::set<std::string> searched(kinds.begin(), kinds.end());
    for (const std::string& kind : split(annotation_of(before, kinds_annotation), ';')) searched.insert(kind);
    searched.erase("");
    if (addon_.skipped.empty() && text_at(before, "/spec/checksum") != checksum_) {
      if (const Strings deleted = TRY(objects.prune(set_, searched, objects_)); !deleted.empty()) {
        attempt_.reporter.info(event::cluster_objects_applied,
                               fmt::format("deleted {}, as {} {}", abridged(deleted, 10), addon_.name,
                                           addon_.files.empty() ? "is disabled" : "no longer has that"));
      }
    }
    if (addon_.files.empty()) return remove(objects, before);
    if (!addon_.skipped.empty()) kinds.assign(searched.begin(), searched.end());
    record["metadata"]["annotations"][kinds_annotation] = join(kinds, ";");
    record["spec"] = {{"source", addon_.files.back()}, {"checksum", checksum_}};
    const Origin origin{addon_.files.back()};
    if (is_valid_node_name(addon_.name)) return objects.require(record);
    report.failed.push_back(
        {origin, "the file is applied, but RKE2 would not apply it, and `disable` cannot remove its objects",
         "give it a name of lower-case letters, digits and dashes"});
    return {};
  }

  // An operator's file stays.
  Result<> remove(Objects& objects, const Json& record) const {
    if (is_bundled()) TRY(choice_.unstage(addon_.name + ".yaml"));
    return record.is_null() ? Result<>{} : objects.remove(record);
  }

  const Attempt& attempt_;
  const ChartChoice& choice_;
  const Addon& addon_;
  const ObjectSet set_{"", "k3s.cattle.io/v1, Kind=Addon", addon_.name, "kube-system"};
  bool is_sound_;
  std::string checksum_;
  std::vector<Json> objects_;
  std::vector<Origin> origins_;
};

// Each Addon has a thread and a retry of its own. They start in order, and one that is slow holds the next up for a
// second.
class Deployer {
 public:
  Deployer(const Attempt& attempt, const ChartChoice& choice) : attempt_(attempt), choice_(choice) {}

  void run() {
    Addons addons = find_addons(attempt_.root, attempt_.config.layout(), choice_.disabled());
    for (const fs::path file : choice_.files()) {
      // Another server may have installed it. A chosen one is missing only if it could not be staged, and must stay.
      if (has_item(choice_.disabled(), file.stem()) &&
          std::ranges::count(addons.all, file.stem().native(), &Addon::name) == 0)
        addons.all.push_back({.name = file.stem(), .disabled = {file}});
    }
    file("", {.failed = addons.errors});
    {
      std::vector<std::jthread> threads;
      for (const Addon& addon : addons.all) {
        if (attempt_.stop.stop_requested() || (addon.files.empty() && !addon.skipped.empty())) continue;
        const auto tried = std::make_shared<std::binary_semaphore>(0);
        threads.emplace_back([this, &addon, tried] { deploy(addon, [&] { tried->release(); }); });
        if (!tried->try_acquire_for(std::chrono::seconds(1))) file_as_slow(addon);
      }
      const std::scoped_lock lock(mutex_);
      all_have_begun_ = true;
      publish();
    }
  }

 private:
  void deploy(const Addon& addon, std::function<void()> tell_tried) {
    const AddonContent content = read_addon(attempt_.root, addon);
    const std::string version = addon.name + '/' + content.checksum;
    std::unique_lock lock(mutex_);
    if (attempt_.memory.contains(version)) {
      lock.unlock();
      ClusterReport report;
      for (const ManifestObject& object : content.objects) report.applied.push_back(object_name(object.json));
      file(addon.name, report);
      return tell_tried();
    }
    attempt_.memory.erase(attempt_.memory.lower_bound(addon.name + '/'), attempt_.memory.lower_bound(addon.name + '0'));
    lock.unlock();
    AddonDeploy deploy(attempt_, choice_, addon, content);
    const Stopwatch waited;
    do {
      deploy.try_once([&] { return facts(); });
      file(addon.name, deploy.report);
      std::exchange(tell_tried, [] {})();
    } while (!deploy.report.is_complete() &&
             pause_for(std::max<Duration>(pause_after(waited.elapsed()),
                                          deploy.report.retried.empty() ? Duration{} : std::chrono::seconds(2)),
                       attempt_.stop));
    lock.lock();
    if (deploy.report.is_complete() && deploy.report.failed.empty()) attempt_.memory.insert(version);
  }

  // The bundled Addons share one look at the cluster.
  Result<ChartFacts> facts() {
    const std::scoped_lock lock(facts_mutex_);
    if (!facts_ || facts_age_.elapsed() > std::chrono::seconds(2)) {
      facts_ = ChartFacts::read(attempt_.client, attempt_.config, attempt_.stop);
      facts_age_ = {};
    }
    return facts_;
  }

  void file(const std::string& name, const ClusterReport& report) {
    const std::scoped_lock lock(mutex_);
    reports_[name] = report;
    if (all_have_begun_) publish();
  }

  // Else the task would look complete while the first try still runs.
  void file_as_slow(const Addon& addon) {
    const Error slow{.problem = fmt::format("the manifest {} is still being applied", addon.name)};
    const std::scoped_lock lock(mutex_);
    reports_.try_emplace(addon.name, ClusterReport{.waiting = {slow}});
  }

  void publish() {
    if (attempt_.stop.stop_requested()) return;
    ClusterReport total;
    for (const auto& [name, report] : reports_) {
      std::ranges::copy(report.applied, std::back_inserter(total.applied));
      for (const Error& error : report.waiting) add_once(total.waiting, error);
      for (const Error& error : report.failed) add_once(total.failed, error);
    }
    std::vector<Error> problems = total.failed;
    std::ranges::copy(total.waiting, std::back_inserter(problems));
    std::ignore = ensure_file(attempt_.root, {deploy_note, pretty_json(problems)});
    attempt_.report = total;
    attempt_.publish();
  }

  const Attempt& attempt_;
  const ChartChoice& choice_;
  std::mutex facts_mutex_;
  Result<ChartFacts> facts_ = fail("");
  Stopwatch facts_age_;
  std::mutex mutex_;  // For those below, and the attempt.
  std::map<std::string, ClusterReport> reports_;
  bool all_have_begun_ = false;
};

}  // namespace

Result<> deploy_addons(const Attempt& attempt) {
  const bool asks = ChartChoice::needs_cluster(attempt.config);
  const ChartChoice choice(
      attempt.root, attempt.config,
      asks ? TRY(ChartFacts::read(attempt.client, attempt.config, attempt.stop)).charts : Charts{});
  const Result<> staged = in_context("cannot stage the bundled charts", choice.stage());
  Deployer(attempt, choice).run();
  return staged;
}

std::vector<Error> deploy_problems(const Root& root) {
  const auto read = [](const Json& json) -> Result<std::vector<Error>> { return json.get<std::vector<Error>>(); };
  return decode_json(read_file(root / deploy_note).value_or(""), {}, read).value_or(std::vector<Error>{});
}

}  // namespace podstage
