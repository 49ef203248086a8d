#pragma once

#include <mutex>
#include <set>
#include <thread>

#include "base/json.h"
#include "peers/kubernetes/client.h"

namespace podstage {

// A local copy of some objects of the API, each reduced by Value::read(). While the API is away it keeps what it has.
// For any thread.
template <class Value>
class Mirror {
 public:
  using Values = std::map<std::string, Value>;  // By "name" or "namespace/name".

  // Keeps it current from a thread of its own.
  void follow(std::function<KubeClient()> client, KubeClient::Selection selection) {
    thread_ = std::jthread([this, client = std::move(client),
                            selection = std::move(selection)](const std::stop_token& stop) {
      Stopwatch away;
      do {
        std::ignore = catching([&] {
          return watch(
              client(), selection, [] {}, stop);
        });
        const std::scoped_lock lock(mutex_);
        if (std::exchange(is_current_, false)) away = {};
      } while (pause_for(
          std::clamp<Duration>(away.elapsed() / 30, std::chrono::milliseconds(250), std::chrono::seconds(5)), stop));
    });
  }

  // The same on this thread, until the API fails.
  [[nodiscard]] Result<> watch(const KubeClient& client, const KubeClient::Selection& selection,
                               const std::function<void()>& on_change, const std::stop_token& stop) {
    Values listed;
    const auto take = [&](KubeClient::Change change, const Json& object) -> Result<> {
      const std::string space = object.at("metadata").value("namespace", "");
      const std::string key = (space.empty() ? "" : space + '/') + object.at("metadata").value("name", "");
      if (change == KubeClient::Change::listed) {
        listed[key] = Value::read(object);
        return {};
      }
      std::unique_lock lock(mutex_);
      values_.erase(key);
      if (change != KubeClient::Change::deleted) values_[key] = Value::read(object);
      lock.unlock();
      on_change();
      return {};
    };
    return client.watch(selection, take, stop, [&] {
      assign(std::exchange(listed, {}));
      on_change();
    });
  }

  void assign(Values values) {
    const std::scoped_lock lock(mutex_);
    values_ = std::move(values);
    is_current_ = true;
  }

  [[nodiscard]] bool is_current() const {
    const std::scoped_lock lock(mutex_);
    return is_current_;
  }

  [[nodiscard]] std::optional<Value> find(const std::string& key) const {
    const std::scoped_lock lock(mutex_);
    const auto found = values_.find(key);
    return found == values_.end() ? std::nullopt : std::optional{found->second};
  }

  // `keep` runs under the lock.
  [[nodiscard]] std::vector<Value> all(const std::function<bool(const Value&)>& keep = {}) const {
    const std::scoped_lock lock(mutex_);
    std::vector<Value> kept;
    for (const auto& [key, value] : values_) {
      if (!keep || keep(value)) kept.push_back(value);
    }
    return kept;
  }

 private:
  mutable std::mutex mutex_;
  Values values_;
  bool is_current_ = false;
  std::jthread thread_;
};

}  // namespace podstage
