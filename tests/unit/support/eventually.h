#pragma once

#include <thread>

#include "base/clock.h"

namespace podstage::test {

// For what another thread brings about. The limit only ends a test that has failed.
[[nodiscard]] bool eventually(const auto& holds, Duration limit = std::chrono::seconds(60)) {
  for (const Stopwatch waited; !holds(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    if (waited.elapsed() > limit) return false;
  }
  return true;
}

// A value that a test shares with the threads under test.
template <class T>
class Shared {
 public:
  [[nodiscard]] T get() const {
    const std::scoped_lock lock(mutex_);
    return value_;
  }
  auto change(const auto& how) {
    const std::scoped_lock lock(mutex_);
    return how(value_);
  }

 private:
  mutable std::mutex mutex_;
  T value_{};
};

}  // namespace podstage::test
