#include "cli/plan_text.h"

#include "cli/command.h"
#include "reconcile/plan/diff.h"

namespace podstage {
namespace {

constexpr std::string_view bold = "1", red = "31", green = "32", cyan = "36";

void print_line(std::string_view colour, std::string_view text) {
  wants_colour() && !colour.empty() ? fmt::print("\033[{}m{}\033[0m\n", colour, text) : fmt::print("{}\n", text);
}

std::string_view colour_of(std::string_view line) {
  return line.starts_with('+') ? green : line.starts_with('-') ? red : line.starts_with('@') ? cyan : "";
}

void print_section(std::string_view title, const Strings& lines) {
  if (lines.empty()) return;
  fmt::print("\n");
  print_line(bold, fmt::format("{}:", title));
  for (const std::string& text : lines) print_line(colour_of(text), "  " + text);
}

Strings described(const std::vector<Error>& errors) {
  Strings lines;
  for (const Error& error : errors) std::ranges::move(split_lines(describe(error)), std::back_inserter(lines));
  return lines;
}

// Several on each line.
Strings wrapped(const Strings& items, std::string_view separator) {
  constexpr std::size_t width = 116;
  Strings lines;
  for (const std::string& item : items) {
    if (lines.empty() || lines.back().size() + item.size() > width) {
      lines.push_back(item);
    } else {
      lines.back() += fmt::format("{}{}", separator, item);
    }
  }
  return lines;
}

// The new items of one list are named once, by the place of the first.
std::string reasons_for(const ComponentChange& change) {
  Strings reasons = change.drifted ? Strings{"drift"} : Strings{};
  Strings named;
  for (Cause cause : change.causes) {
    if (has_item(named, cause.name)) continue;
    named.push_back(cause.name);
    if (std::ranges::count(change.causes, cause.name, &Cause::name) > 1) cause.value.clear(), cause.removed = false;
    reasons.push_back(cause.text());
  }
  return abridged(reasons);
}

void print_summary(const PlanReport& report, bool has_steps) {
  const Changes& changes = report.preview.plan.changes;
  if (changes.empty())
    return fmt::print("No changes{}.\n", has_steps ? " to the settings or to the content of a file" : "");
  print_line(bold, fmt::format("{} to change, {} to restart{}.", counted(changes.files.size(), "file"),
                               changes.restarts().size(), changes.causes.empty() ? "" : ", for " + changes.summary()));
  std::vector<Strings> rows;
  for (const ComponentChange& change : changes.components)
    rows.push_back({"", std::string(name_of(change.action)), change.name, reasons_for(change)});
  fmt::print("{}", format_table(rows));
}

void print_files(const Changes& changes, const Layout& layout) {
  std::map<std::string_view, Strings> names;
  for (const FileChange& file : changes.files) {
    if (file.path.parent_path() == layout.pod_manifests() && file.before && file.after)
      print_section(file.path.stem().native(), pod_differences(*file.before, *file.after));
    Strings& list = names[verb_for(file)];
    list.push_back(fmt::format("{}{}", list.empty() ? std::string(verb_for(file)) + ' ' : "", file.path.filename()));
  }
  Strings lines;
  for (const auto& [verb, files] : names) std::ranges::move(wrapped(files, ", "), std::back_inserter(lines));
  print_section("Files (--diff shows their lines)", lines);
}

void print_diffs(const Changes& changes) {
  Strings credentials;
  for (const FileChange& file : changes.files) {
    if (file.secret) {
      credentials.push_back(fmt::format("{} {}", verb_for(file), file.path));
      continue;
    }
    fmt::print("\n");
    print_line(bold, fmt::format("--- {}", file.before ? file.path : "/dev/null"));
    print_line(bold, fmt::format("+++ {}", file.after ? file.path : "/dev/null"));
    for (const std::string& text : diff_of(file)) print_line(colour_of(text), text);
  }
  print_section("Credentials (content not shown)", credentials);
}

Strings step_lines(const Steps& steps, bool in_full) {
  Strings lines;
  for (const Step& step : steps) {
    if (in_full) lines.push_back(fmt::format("{:>2}. {}", lines.size() + 1, describe(step)));
    if (!in_full && !std::holds_alternative<step::WriteFile>(step))
      lines.push_back(describe(step));  // The files have a list.
  }
  return in_full ? lines : wrapped(lines, "; ");
}

}  // namespace

std::string_view verb_for(const FileChange& file) { return !file.before ? "create" : file.after ? "change" : "remove"; }

Strings diff_of(const FileChange& file) {
  return file.secret ? Strings{} : masked_diff(file.before.value_or(""), file.after.value_or(""));
}

void print_plan(const PlanReport& report, bool with_diff) {
  const auto& [node, plan, refusals, held] = report.preview;
  print_summary(report, !plan.steps().empty());
  print_section("This would be refused", described(refusals));
  if (held) print_section("Rolled back before", described({*held}));
  if (const Changes& changes = plan.changes; changes.runtime)
    print_section("Runtime", {fmt::format("{} -> {}", changes.old_runtime.value_or("none"), *changes.runtime)});
  std::vector<Strings> rows;
  for (const auto& [name, action, detail] : report.charts.changes) rows.push_back({action, name, detail});
  Strings charts = split_lines(format_table(rows));
  std::ranges::move(described(report.charts.notes), std::back_inserter(charts));
  print_section("Charts", charts);
  with_diff ? print_diffs(plan.changes) : print_files(plan.changes, node.config.layout());
  if (refusals.empty() || !report.takes_over) print_section("Steps", step_lines(plan.steps(), with_diff));
  print_section("Without RKE2, these will stop", report.lost_by_takeover);
  print_section("Missing images (to be pulled; no archive holds them)", report.missing_images);
  print_section("Drift", described(report.drift));
  std::vector<Error> warnings;
  for (const auto& [severity, error] : report.findings) {
    if (severity == Severity::warning) warnings.push_back(error);
  }
  print_section("Warnings", described(warnings));
}

}  // namespace podstage
