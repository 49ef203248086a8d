#pragma once

#include "base/report.h"
#include "base/text.h"

namespace podstage {

// Holds back the notices that have been logged before and do not ask to be repeated.
class LogOnce {
 public:
  [[nodiscard]] bool is_new(const Notice& notice) {
    constexpr std::size_t most_remembered = 1000;
    if (notice.repeat == Notice::Repeat::always) return true;
    std::vector<Error>& said = notice.repeat == Notice::Repeat::once ? ever_ : in_this_request_;
    if (has_item(said, notice.text)) return false;
    if (said.size() >= most_remembered) said.clear();
    said.push_back(notice.text);
    return true;
  }
  // Whoever asks again gets the whole answer again.
  void begin_request() { in_this_request_.clear(); }

 private:
  std::vector<Error> ever_;
  std::vector<Error> in_this_request_;
};

}  // namespace podstage
