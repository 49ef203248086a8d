#pragma once

#include <set>

#include "addons/objects.h"

namespace podstage {

// How far a task has come. Objects are named as in "ConfigMap kube-system/coredns".
struct ClusterReport {
  Strings applied;
  std::vector<Error> waiting;  // Normal for a while: no answer, the Node is not registered, a kind is not served yet.
  std::vector<Error> failed;   // The API refused it, or a file is not valid.
  std::set<std::string> settled;  // The place and name of each object that needs no other attempt.
  std::set<std::string> retried;  // Of each that has failed in a way that may pass.
  std::size_t refused = 0;        // Of the settled ones.

  [[nodiscard]] bool is_complete() const { return waiting.empty() && retried.empty(); }

  // Applies it unless it is settled, and files the outcome.
  void apply(Objects& objects, const Json& object, const std::optional<Origin>& origin = {});
};

// Files the answer to a change of `name`.
void record_answer(ClusterReport& report, const std::string& name, const std::optional<Origin>& origin,
                   const Result<HttpResponse>& answer);

// Between two attempts at what has not worked for that long.
[[nodiscard]] inline Duration pause_after(Duration waited) {
  return std::clamp<Duration>(waited / 30, std::chrono::milliseconds(250), std::chrono::minutes(1));
}

}  // namespace podstage
