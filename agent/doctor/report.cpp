#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "doctor/doctor.h"

namespace podstage {
namespace {

struct VerdictStyle {
  std::string_view word;
  int colour = 0;
};

VerdictStyle style_of(Verdict verdict) {
  constexpr std::array<VerdictStyle, 5> styles{
      {{"ok", 32}, {"skipped", 2}, {"warning", 33}, {"unknown", 33}, {"problem", 31}}};
  return styles.at(static_cast<std::size_t>(verdict));
}

// Log lines and file names are other people's text: they must not steer the terminal or add lines.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < 0x20 || letter == 0x7f; }, ' ');
  return text;
}

}  // namespace

std::string results_text(const std::vector<CheckResult>& results, bool coloured) {
  std::string text;
  const auto below = [&](std::string_view label, const std::string& line) {
    text += fmt::format("{:11}{}{}\n", "", label, printable(line));
  };
  for (const CheckResult& result : results) {
    const auto headline = [&](Verdict verdict, const std::string& message) {
      const VerdictStyle style = style_of(verdict);
      const std::string word = fmt::format("{:8}", style.word);
      text += fmt::format("{} {:14} {}\n", coloured ? fmt::format("\033[{}m{}\033[0m", style.colour, word) : word,
                          result.name, printable(message));
    };
    if (result.findings.empty()) headline(result.verdict(), result.summary);
    for (const auto& [verdict, error, evidence] : result.findings) {
      headline(verdict, describe(Error{.origin = error.origin, .problem = error.problem}));
      for (const std::string& line : evidence) below("| ", line);
      if (!error.remedy.empty()) below("fix: ", error.remedy);
    }
    for (const std::string& fact : result.facts) below("", fact);
  }
  return text;
}

Json results_json(const std::vector<CheckResult>& results) {
  Json list = Json::array();
  for (const CheckResult& result : results) {
    Json findings = Json::array();
    for (const Finding& finding : result.findings) {
      Json entry = finding.error;
      entry["status"] = style_of(finding.verdict).word;
      entry["evidence"] = finding.evidence;
      findings.push_back(std::move(entry));
    }
    list.push_back({{"name", result.name},
                    {"status", style_of(result.verdict()).word},
                    {"summary", result.findings.empty() ? result.summary : result.findings.front().error.problem},
                    {"facts", result.facts},
                    {"findings", findings}});
  }
  const Verdict worst = worst_of(results);
  return {{"status", style_of(worst == Verdict::skipped ? Verdict::ok : worst).word}, {"checks", list}};
}

}  // namespace podstage
