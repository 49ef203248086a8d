#include "config/settings/quantities.h"

#include <re2/re2.h>

#include <cmath>

#include "base/text.h"

namespace podstage {
namespace {

using Wide = __int128;
constexpr Wide billion = 1'000'000'000;
constexpr std::array<std::string_view, 7> binary_suffixes{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
constexpr std::array<std::string_view, 10> decimal_suffixes{"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};

// whole.fraction * factor * 10^exponent, rounded up. Empty if there are no digits, or far too many.
std::optional<Wide> scaled(const std::string& whole, const std::string& fraction, Wide factor, int exponent) {
  const auto digits = parse_integer<std::int64_t>(whole + fraction);
  if (!digits) return std::nullopt;
  Wide value = *digits * factor;
  for (exponent -= static_cast<int>(fraction.size()); exponent < 0; ++exponent) value = (value + 9) / 10;
  for (; exponent > 0; --exponent) {
    if (__builtin_mul_overflow(value, 10, &value)) return std::nullopt;
  }
  return value;
}

struct Amount {
  enum class Style { decimal, binary, exponent };
  Wide nanos = 0;
  Style style = Style::decimal;
};

std::optional<Amount> parse_amount(std::string_view text) {
  static const RE2 pattern(R"(\+?(\d*)\.?(\d*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d\d?|))");
  std::string whole;
  std::string fraction;
  std::string suffix;
  if (!RE2::FullMatch(text, pattern, &whole, &fraction, &suffix)) return std::nullopt;
  Amount amount;
  std::optional<Wide> nanos;
  if (const auto power = std::ranges::find(decimal_suffixes, suffix); power != decimal_suffixes.end()) {
    nanos = scaled(whole, fraction, 1, 3 * static_cast<int>(power - decimal_suffixes.begin()));
  } else if (const auto bits = std::ranges::find(binary_suffixes, suffix); bits != binary_suffixes.end()) {
    nanos = scaled(whole, fraction, Wide{1} << (10 * (bits - binary_suffixes.begin())), 9);
    amount.style = Amount::Style::binary;
  } else {
    nanos = scaled(whole, fraction, 1, 9 + std::stoi(suffix.substr(1)));
    amount.style = Amount::Style::exponent;
  }
  if (!nanos || *nanos / billion > INT64_MAX) return std::nullopt;
  amount.nanos = *nanos;
  return amount;
}

// count / unit, where the unit is a power of ten, without trailing zeros.
std::string as_decimal(std::int64_t count, std::int64_t unit) {
  std::string fraction = std::to_string(unit + count % unit).substr(1);
  fraction.erase(fraction.find_last_not_of('0') + 1);
  return fmt::format("{}{}{}", count / unit, fraction.empty() ? "" : ".", fraction);
}

}  // namespace

std::optional<bool> parse_go_bool(std::string_view text) {
  if (has_item(std::array{"1", "t", "T", "true", "True", "TRUE"}, text)) return true;
  if (has_item(std::array{"0", "f", "F", "false", "False", "FALSE"}, text)) return false;
  return std::nullopt;
}

std::optional<std::chrono::nanoseconds> parse_go_duration(std::string_view text) {
  static const RE2 term(R"((\d*)\.?(\d*)(ns|us|µs|μs|ms|s|m|h))");
  static const std::map<std::string, Wide> units{{"ns", 1},           {"us", 1000},         {"µs", 1000},
                                                 {"μs", 1000},        {"ms", 1'000'000},    {"s", billion},
                                                 {"m", 60 * billion}, {"h", 3600 * billion}};
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text == "0") return std::chrono::nanoseconds{};
  Wide total = 0;
  re2::StringPiece rest(text.data(), text.size());
  do {
    std::string whole;
    std::string fraction;
    std::string unit;
    if (!RE2::Consume(&rest, term, &whole, &fraction, &unit)) return std::nullopt;
    const auto part = scaled(whole, fraction, units.at(unit), 0);
    if (!part || total + *part > INT64_MAX) return std::nullopt;
    total += *part;
  } while (!rest.empty());
  return std::chrono::nanoseconds{static_cast<std::int64_t>(negative ? -total : total)};
}

std::string format_go_duration(std::chrono::nanoseconds duration) {
  constexpr std::int64_t second = 1'000'000'000;
  constexpr std::int64_t minute = 60 * second;
  const std::int64_t count = duration.count();
  if (count < 0) return '-' + format_go_duration(-duration);
  if (count == 0) return "0s";
  if (count < 1000) return fmt::format("{}ns", count);
  if (count < 1'000'000) return as_decimal(count, 1000) + "µs";
  if (count < second) return as_decimal(count, 1'000'000) + "ms";
  const std::int64_t minutes = count / minute;
  return fmt::format("{}{}{}s", minutes >= 60 ? fmt::format("{}h", minutes / 60) : "",
                     minutes > 0 ? fmt::format("{}m", minutes % 60) : "", as_decimal(count % minute, second));
}

std::optional<Quantity> parse_quantity(std::string_view text) {
  const auto amount = parse_amount(text);
  if (!amount) return std::nullopt;
  if (amount->nanos == 0) return Quantity{"0"};
  const bool binary =
      amount->style == Amount::Style::binary && amount->nanos % billion == 0 && amount->nanos >= 1024 * billion;
  const int base = binary ? 1024 : 1000;
  Wide digits = binary ? amount->nanos / billion : amount->nanos;
  int power = 0;
  for (; digits % base == 0; digits /= base) ++power;
  if (binary) return Quantity{fmt::format("{}{}", digits, binary_suffixes.at(power))};
  if (amount->style == Amount::Style::exponent && power != 3) {
    return Quantity{fmt::format("{}e{}", digits, 3 * power - 9)};
  }
  return Quantity{fmt::format("{}{}", digits, decimal_suffixes.at(power))};
}

double amount_of(const Quantity& quantity) {
  return static_cast<double>(parse_amount(quantity.text).value_or(Amount{}).nanos) / 1e9;
}

}  // namespace podstage
