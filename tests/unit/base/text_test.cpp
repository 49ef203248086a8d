#include "base/text.h"

#include "base/crypto.h"
#include "base/json.h"
#include "support/checks.h"

namespace podstage::test {

TEST_CASE("Lines are the same with a byte order mark and CRLF", "[text]") {
  CHECK(split_lines("\xEF\xBB\xBFone\r\n\r\ntwo\r\n") == Strings{"one", "", "two"});
  CHECK(split_lines("one\n\ntwo") == Strings{"one", "", "two"});
}

TEST_CASE("A number must be the whole text, and fit", "[text]") {
  CHECK(parse_integer<std::uint16_t>("6443") == 6443);
  CHECK_FALSE(parse_integer<std::uint16_t>(GENERATE("64a4", "65536", "", "-1")).has_value());
}

TEST_CASE("Table columns line up, with no space at a line's end", "[text]") {
  CHECK(format_table({{"a", "bb", ""}, {"ccc", "d", "e"}}) == "a    bb\nccc  d   e\n");
}

TEST_CASE("Hashes and base64 match the standards' examples", "[crypto]") {
  CHECK(sha256_hex("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  CHECK(to_base64("foob") == "Zm9vYg==");
  CHECK(from_base64("Zm9vYg==") == "foob");
  CHECK_FALSE(from_base64("Zm9v!g==").has_value());
}

TEST_CASE("JSON that is broken or too deep is an error with its file", "[json]") {
  CHECK_THAT(error_of(parse_json("{\"a\":", "state.json")), Contains("state.json"));
  CHECK_THAT(error_of(parse_json(std::string(100'000, '['), "deep.json")), Contains("100"));
}

}  // namespace podstage::test
