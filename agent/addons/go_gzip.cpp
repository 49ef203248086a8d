// The format is that of RFC 1951, in one block with codes of its own.
#include "addons/go_gzip.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

namespace podstage {
namespace {

struct Match {
  unsigned length = 0;
  unsigned distance = 0;
};

// Chains of the earlier places whose four bytes have the same hash.
class Matcher {
 public:
  explicit Matcher(std::string_view text) : text_(text), earlier_(text.size(), -1) {}

  // Records every place up to this one.
  [[nodiscard]] Match longest_at(std::size_t place) {
    for (; recorded_ <= place && recorded_ + 4 <= text_.size(); ++recorded_) {
      std::uint32_t word = 0;
      for (const unsigned char byte : text_.substr(recorded_, 4)) word = word << 8U | byte;
      earlier_[recorded_] = std::exchange(latest_[word * 0x1e35a7bdU >> 15U], static_cast<int>(recorded_));
    }
    const std::string_view wanted = text_.substr(place, 258);
    Match best;
    int tries = 128;
    for (int from = earlier_[place]; from >= 0 && place - from <= 32768 && best.length < 128 && tries-- > 0;
         from = earlier_[from]) {
      const Match match{static_cast<unsigned>(std::ranges::mismatch(wanted, text_.substr(from)).in1 - wanted.begin()),
                        static_cast<unsigned>(place - from)};
      if (match.length > best.length && match.length >= (match.distance <= 4096 ? 4U : 5U)) best = match;
    }
    return best;
  }

 private:
  std::string_view text_;
  std::vector<int> latest_ = std::vector<int>(1U << 17U, -1);
  std::vector<int> earlier_;
  std::size_t recorded_ = 0;
};

struct Symbol {
  enum Alphabet { literals, distances, code_lengths };
  Alphabet alphabet = literals;
  unsigned value = 0;
  unsigned extra = 0;
  unsigned extra_bits = 0;
};

// A length or a distance: `exact` bits choose the symbol, and the bits below them follow it.
Symbol ranged(Symbol::Alphabet alphabet, unsigned first, unsigned number, unsigned exact) {
  const unsigned bits = std::max<unsigned>(std::bit_width(number), exact) - exact;
  return {alphabet, first + (bits << (exact - 1)) + (number >> bits), number % (1U << bits), bits};
}

std::vector<Symbol> symbols_of(std::string_view text) {
  Matcher matcher(text);
  std::vector<Symbol> symbols;
  for (std::size_t place = 0; place < text.size();) {
    const Match match = matcher.longest_at(place);
    // A short match gives way to a longer one that starts a byte later.
    if (match.length == 0 || (match.length < 16 && matcher.longest_at(place + 1).length > match.length)) {
      symbols.push_back({Symbol::literals, static_cast<unsigned char>(text[place++])});
      continue;
    }
    symbols.push_back(match.length == 258 ? Symbol{Symbol::literals, 285}
                                          : ranged(Symbol::literals, 257, match.length - 3, 3));
    symbols.push_back(ranged(Symbol::distances, 0, match.distance - 1, 2));
    place += match.length;
  }
  symbols.push_back({Symbol::literals, 256});
  return symbols;
}

// The length of each symbol's code, by package-merge. Of a package and a symbol that weigh the same, the package wins.
std::vector<unsigned> code_lengths_for(const std::vector<Symbol>& symbols, Symbol::Alphabet alphabet,
                                       unsigned longest) {
  struct Package {
    std::size_t weight = 0;
    std::vector<unsigned> values;
  };
  std::vector<Package> singles(1);
  for (const Symbol& symbol : symbols) {
    if (symbol.alphabet != alphabet) continue;
    singles.resize(std::max<std::size_t>(singles.size(), symbol.value + 1));
    singles[symbol.value].weight++;
  }
  std::vector<unsigned> lengths(singles.size());
  for (unsigned value = 0; value < singles.size(); ++value) singles[value].values = {value};
  if (singles.size() > 1) std::erase_if(singles, [](const Package& one) { return one.weight == 0; });
  std::ranges::stable_sort(singles, {}, &Package::weight);
  std::vector<Package> level = singles;
  while (--longest > 0) {
    std::vector<Package> pairs;
    for (std::size_t index = 1; index < level.size(); index += 2) {
      Package& pair = pairs.emplace_back(level[index - 1]);
      pair.weight += level[index].weight;
      std::ranges::copy(level[index].values, std::back_inserter(pair.values));
    }
    level.clear();
    std::ranges::merge(pairs, singles, std::back_inserter(level), {}, &Package::weight, &Package::weight);
  }
  level.resize(std::max<std::size_t>(2 * singles.size() - 2, 1));
  for (const Package& package : level) {
    for (const unsigned value : package.values) ++lengths[value];
  }
  return lengths;
}

std::vector<Symbol> run_length_coded(const std::vector<unsigned>& lengths) {
  std::vector<Symbol> symbols;
  for (auto run = lengths.begin(); run != lengths.end();) {
    const unsigned length = *run;
    auto count =
        static_cast<unsigned>(std::find_if(run, lengths.end(), [&](unsigned next) { return next != length; }) - run);
    run += count;
    const auto repeat = [&](unsigned value, unsigned fewest, unsigned most, unsigned bits) {
      for (; count >= fewest; count -= std::min(count, most))
        symbols.push_back({Symbol::code_lengths, value, std::min(count, most) - fewest, bits});
    };
    if (length == 0) {
      repeat(18, 11, 138, 7);
      repeat(17, 3, 10, 3);
    } else {
      symbols.push_back({Symbol::code_lengths, length});
      --count;
      repeat(16, 3, 6, 2);
    }
    symbols.insert(symbols.end(), count, {Symbol::code_lengths, length});
  }
  return symbols;
}

std::vector<unsigned> canonical_codes(const std::vector<unsigned>& lengths) {
  std::vector<unsigned> codes(lengths.size());
  for (unsigned length = 1, next = 0; length <= 15; ++length, next *= 2) {
    for (std::size_t value = 0; value < lengths.size(); ++value) {
      if (lengths[value] == length) codes[value] = next++;
    }
  }
  return codes;
}

struct BitWriter {
  std::string bytes;
  unsigned used = 8;  // Of the last byte.

  void put(std::size_t value, unsigned bits) {
    for (; bits > 0; --bits, value /= 2) {
      if (used == 8) bytes += '\0', used = 0;
      bytes.back() = static_cast<char>(static_cast<unsigned char>(bytes.back()) | (value % 2) << used++);
    }
  }
};

}  // namespace

std::string gzip_as_go_does(std::string_view text) {
  std::vector<Symbol> symbols = symbols_of(text);
  std::array<std::vector<unsigned>, 3> lengths{code_lengths_for(symbols, Symbol::literals, 15),
                                               code_lengths_for(symbols, Symbol::distances, 15)};
  std::vector<unsigned> both = lengths[Symbol::literals];
  std::ranges::copy(lengths[Symbol::distances], std::back_inserter(both));
  const std::vector<Symbol> table = run_length_coded(both);
  symbols.insert(symbols.begin(), table.begin(), table.end());
  lengths[Symbol::code_lengths] = code_lengths_for(table, Symbol::code_lengths, 7);
  lengths[Symbol::code_lengths].resize(19);
  std::vector<unsigned> order{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
  while (order.size() > 4 && lengths[Symbol::code_lengths][order.back()] == 0) order.pop_back();

  BitWriter out{std::string("\x1f\x8b\x08\0\0\0\0\0\0\xff", 10)};
  out.put(4, 3);  // Not the last block; dynamic codes.
  out.put(lengths[Symbol::literals].size() - 257, 5);
  out.put(lengths[Symbol::distances].size() - 1, 5);
  out.put(order.size() - 4, 4);
  for (const unsigned value : order) out.put(lengths[Symbol::code_lengths][value], 3);
  std::array<std::vector<unsigned>, 3> codes;
  std::ranges::transform(lengths, codes.begin(), canonical_codes);
  for (const auto& [alphabet, value, extra, extra_bits] : symbols) {
    for (unsigned bit = lengths[alphabet][value]; bit-- > 0;) out.put(codes[alphabet][value] >> bit, 1);
    out.put(extra, extra_bits);
  }
  out.put(1, 3);  // The last block is stored, and empty.
  out.used = 8;
  out.put(0xffff0000, 32);
  out.put(::crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()), 32);
  out.put(text.size(), 32);
  return out.bytes;
}

}  // namespace podstage
