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

TEST_CASE("A JSON number is an integer only if it is whole and fits", "[json]") {
  const auto size_in = [](std::string_view text) {
    return decode_json(text, "index.json",
                       [](const Json& json) -> Result<std::uint32_t> { return json.get<std::uint32_t>(); });
  };
  CHECK(size_in("4294967295") == 4294967295U);
  for (const char* text : {"4294967296", "-1", "1.5", "2e92", "true", "\"1\""}) {
    CHECK_THAT(error_of(size_in(text)), Contains("index.json") && Contains("whole number"));
  }
  CHECK(Json::parse("-3").get<int>() == -3);
  CHECK(Json(7).get<std::size_t>() == 7);
}

}  // namespace podstage::test
