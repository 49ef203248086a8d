#pragma once

#include <catch2/catch.hpp>

#include "base/result.h"

namespace podstage::test {

using Catch::Matchers::Contains;

// The value of a result that must be a success.
template <class T>
T must(Result<T> result) {
  if (!result) FAIL(describe(result.error()));
  return take_value(result);
}

// The message of a result that must be a failure.
template <class T>
std::string error_of(const Result<T>& result) {
  REQUIRE_FALSE(result.has_value());
  return describe(result.error());
}

}  // namespace podstage::test
