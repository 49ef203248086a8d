#include "base/json.h"
#include "base/text.h"
#include "cli/load.h"
#include "images/preload/inventory.h"
#include "reconcile/plan/diff.h"
#include "reconcile/preview/preview.h"
#include "service/service.h"

namespace podstage {
namespace {

constexpr Option exit_code_option{.name = "--exit-code", .help = "Exit with 3 if there are changes"};

struct PlanReport {
  Preview preview;
  Strings missing_images;  // Neither in containerd nor in an archive.
  std::vector<Error> drift;
};

std::string_view verb_for(const FileChange& file) { return !file.before ? "create" : file.after ? "change" : "remove"; }

Strings diff_of(const FileChange& file) {
  return file.secret ? Strings{} : masked_diff(file.before.value_or(""), file.after.value_or(""));
}

Json cause_json(const Cause& cause) {
  Json json{{"name", cause.name}, {"text", cause.text()}};
  if (cause.origin) to_json(json, *cause.origin);
  return json;
}

Json plan_json(const PlanReport& report) {
  const auto& [node, plan, refusals, held] = report.preview;
  const Changes& changes = plan.changes;
  Json json{{"changes", !changes.empty()},
            {"release", node.config.release.version.text()},
            {"runtime", nullptr},
            {"files", Json::array()},
            {"components", Json::array()},
            {"steps", Json::array()},
            {"missing_images", report.missing_images},
            {"drift", report.drift},
            {"refusals", refusals},
            {"rolled_back", held ? Json(*held) : Json()}};
  if (changes.runtime) {
    json["runtime"] = {{"from", changes.old_runtime ? Json(*changes.old_runtime) : Json()}, {"to", *changes.runtime}};
  }
  for (const FileChange& file : changes.files) {
    json["files"].push_back(
        {{"path", file.path.native()}, {"action", verb_for(file)}, {"secret", file.secret}, {"diff", diff_of(file)}});
  }
  for (const ComponentChange& change : changes.components) {
    Json& entry = json["components"].emplace_back(Json{{"name", change.name},
                                                       {"kind", change.is_pod ? "pod" : "unit"},
                                                       {"action", name_of(change.action)},
                                                       {"drift", change.drifted},
                                                       {"causes", Json::array()}});
    for (const Cause& cause : change.causes) entry["causes"].push_back(cause_json(cause));
  }
  for (const Step& step : plan.steps()) json["steps"].push_back({{"kind", kind_of(step)}, {"text", describe(step)}});
  return json;
}

class PlanPrinter {
 public:
  void print(const PlanReport& report) const {
    const auto& [node, plan, refusals, held] = report.preview;
    const Changes& changes = plan.changes;
    print_files(changes);
    if (changes.runtime)
      section("Runtime", {fmt::format("{} -> {}", changes.old_runtime.value_or("none"), *changes.runtime)});
    std::vector<Strings> effects;
    for (const ComponentChange& change : changes.components) {
      Strings causes = change.drifted ? Strings{"drift"} : Strings{};
      for (const Cause& cause : change.causes) causes.push_back(cause.text());
      effects.push_back({std::string(name_of(change.action)), change.name, join(causes, "; ")});
    }
    section("Pods and units", split_lines(format_table(effects)));
    Strings steps;
    for (const Step& step : plan.steps()) steps.push_back(fmt::format("{:>2}. {}", steps.size() + 1, describe(step)));
    section("Steps", steps);
    section("Missing images (to be pulled; no archive holds them)", report.missing_images);
    section("Drift", described(report.drift));
    if (held) section("Rolled back before", described({*held}));
    section("This would be refused", described(refusals));
    if (changes.empty())
      return fmt::print("No changes{}.\n", steps.empty() ? "" : " to the settings or to the content of a file");
    fmt::print("{} to change, {} to restart{}.\n", counted(changes.files.size(), "file"), changes.restarts().size(),
               changes.causes.empty() ? "" : ", for " + changes.summary());
  }

 private:
  static Strings described(const std::vector<Error>& errors) {
    Strings lines;
    for (const Error& error : errors) {
      for (std::string& line : split_lines(describe(error))) lines.push_back(std::move(line));
    }
    return lines;
  }

  void line(std::string_view colour, std::string_view text) const {
    coloured_ && !colour.empty() ? fmt::print("\033[{}m{}\033[0m\n", colour, text) : fmt::print("{}\n", text);
  }

  void section(std::string_view title, const Strings& lines) const {
    if (lines.empty()) return;
    line(bold, fmt::format("{}:", title));
    for (const std::string& text : lines) line("", "  " + text);
    line("", "");
  }

  void print_files(const Changes& changes) const {
    Strings credentials;
    for (const FileChange& file : changes.files) {
      if (file.secret) {
        credentials.push_back(fmt::format("{} {}", verb_for(file), file.path));
        continue;
      }
      line(bold, fmt::format("--- {}", file.before ? file.path : "/dev/null"));
      line(bold, fmt::format("+++ {}", file.after ? file.path : "/dev/null"));
      for (const std::string& text : diff_of(file)) {
        line(text.starts_with('+') ? green : text.starts_with('-') ? red : text.starts_with('@') ? cyan : "", text);
      }
      line("", "");
    }
    section("Credentials (content not shown)", credentials);
  }

  static constexpr std::string_view bold = "1", red = "31", green = "32", cyan = "36";
  bool coloured_ = wants_colour();
};

Result<ExitStatus> show_plan(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs(invocation));
  PlanReport report;
  HostPeers host(inputs.root);
  const Peers peers = host.get();
  report.preview = TRY(preview(peers, inputs, mode_of_service(inputs.root).value_or(mode_without_service(peers))));
  report.drift = drift_of(report.preview.plan.changes, inputs.config);
  for (const InventoryImage& image :
       TRY(take_inventory(inputs.root, inputs.config, Search::thorough, invocation.stop)).images) {
    if (!image.users.empty() && !image.at_hand()) report.missing_images.push_back(image.name);
  }

  invocation.has(json_option) ? fmt::print("{}", pretty_json(plan_json(report))) : PlanPrinter().print(report);
  // On a node that is still RKE2's, a plan is a look ahead, and the refusals are the steps left to take.
  if (inputs.stored.owned && !report.preview.refusals.empty()) return ExitStatus::failed;
  return invocation.has(exit_code_option) && !report.preview.plan.changes.empty() ? ExitStatus::changes
                                                                                  : ExitStatus::fine;
}

}  // namespace

Commands plan_commands() {
  return {{.name = "plan",
           .summary = "Show what apply or a reload would change",
           .options = {json_option, exit_code_option},
           .run = show_plan}};
}

}  // namespace podstage
