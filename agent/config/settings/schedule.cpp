#include "config/settings/schedule.h"

#include <re2/re2.h>

#include <map>
#include <sstream>

#include "config/settings/quantities.h"

namespace podstage {
namespace {

struct CronField {
  std::string_view name;
  std::size_t first;
  std::size_t last;
  std::string_view words;
};

constexpr std::array cron_fields{CronField{"minute", 0, 59}, CronField{"hour", 0, 23}, CronField{"day", 1, 31},
                                 CronField{"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"},
                                 CronField{"weekday", 0, 7, "sun mon tue wed thu fri sat"}};

std::optional<std::size_t> cron_value(const CronField& field, const std::string& text) {
  const Strings words = split(field.words, ' ');
  const auto word = std::ranges::find(words, to_lower(text));
  const auto value = word != words.end() ? field.first + static_cast<std::size_t>(word - words.begin())
                                         : parse_integer<std::size_t>(text);
  return value >= field.first && value <= field.last ? value : std::nullopt;
}

Result<std::bitset<60>> parse_cron_field(const CronField& field, const std::string& text) {
  static const RE2 pattern(R"((?:[*?]|(\w+)(?:-(\w+))?)(?:/(\d+))?)");
  std::bitset<60> values;
  for (const std::string& item : split(text, ',')) {
    std::string from;
    std::string to;
    std::string stride;
    const bool fits = RE2::FullMatch(item, pattern, &from, &to, &stride);
    const auto first = from.empty() ? field.first : cron_value(field, from);
    const auto last = !to.empty() ? cron_value(field, to) : from.empty() || !stride.empty() ? field.last : first;
    const std::size_t step = stride.empty() ? 1 : parse_integer<std::uint16_t>(stride).value_or(0);
    if (!fits || !first || !last || *first > *last || step == 0) {
      return fail(fmt::format("the {} {:?} is not within {} to {}", field.name, item, field.first, field.last));
    }
    for (std::size_t value = *first; value <= *last; value += step) values.set(value);
  }
  return values;
}

}  // namespace

Result<Schedule> Schedule::parse(std::string_view text) {
  static const std::map<std::string, std::string> named{
      {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"}, {"@weekly", "0 0 * * 0"},
      {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@hourly", "0 * * * *"}};
  Strings words;
  std::istringstream stream{std::string(text)};
  for (std::string word; stream >> word;) words.push_back(word);

  Schedule schedule;
  if (!words.empty() && (words[0].starts_with("TZ=") || words[0].starts_with("CRON_TZ="))) {
    if (!words[0].ends_with("UTC")) return fail("podstage knows only this node's own time zone and UTC");
    schedule.in_utc_ = true;
    words.erase(words.begin());
  }
  if (words.size() == 2 && words[0] == "@every") {
    schedule.interval_ = parse_go_duration(words[1]).value_or(Duration{});
    if (schedule.interval_ < std::chrono::seconds(1)) return fail("@every needs a duration such as 6h");
    return schedule;
  }
  if (words.size() == 1 && named.contains(words[0])) words = split(named.at(words[0]), ' ');
  if (words.size() != cron_fields.size())
    return fail(fmt::format("it has {}, and not 5", counted(words.size(), "field")));
  for (std::size_t index = 0; index < words.size(); ++index)
    schedule.fields_[index] = TRY(parse_cron_field(cron_fields[index], words[index]));
  if (schedule.fields_[4][7]) schedule.fields_[4].set(0);
  const Strings any{"*", "?", "*/1"};
  schedule.needs_both_days_ = has_item(any, words[2]) || has_item(any, words[4]);
  if (schedule.next_after({}) == WallClock::time_point::max()) return fail("there is no such day");
  return schedule;
}

bool Schedule::runs_on(const std::tm& day) const {
  const auto has = [&](std::size_t field, int value) { return fields_[field][static_cast<std::size_t>(value)]; };
  const bool by_date = has(2, day.tm_mday);
  const bool by_weekday = has(4, day.tm_wday);
  return has(3, day.tm_mon + 1) && (needs_both_days_ ? by_date && by_weekday : by_date || by_weekday);
}

WallClock::time_point Schedule::next_after(WallClock::time_point time) const {
  if (interval_ != Duration{}) return time + interval_;
  constexpr std::time_t longest_gap = 9L * 366 * 86400;  // From one 29 February to the next.
  const std::time_t start = WallClock::to_time_t(time) / 60 * 60 + 60;
  // By real minutes and hours, so that a change to summer time needs no rule.
  for (std::time_t moment = start; moment < start + longest_gap;) {
    std::tm clock{};
    (in_utc_ ? ::gmtime_r : ::localtime_r)(&moment, &clock);
    const bool in_this_hour = runs_on(clock) && fields_[1][static_cast<std::size_t>(clock.tm_hour)];
    if (in_this_hour && fields_[0][static_cast<std::size_t>(clock.tm_min)]) return WallClock::from_time_t(moment);
    moment += in_this_hour ? 60 : 3600 - 60 * clock.tm_min;
  }
  return WallClock::time_point::max();
}

}  // namespace podstage
