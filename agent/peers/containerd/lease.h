#pragma once

#include "peers/containerd/client.h"

namespace podstage {

// Keeps blobs and snapshots from containerd's collector until a record refers to them.
class Lease {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Lease>> create(const Containerd& containerd);
  // Removes the leases of a podstage that was killed. No other may be at work.
  [[nodiscard]] static Result<> remove_abandoned(const Containerd& containerd);

  explicit Lease(Containerd leased) : leased_(std::move(leased)) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  // What only this lease held is collected: at once after `collect_at_end`, else when containerd sees fit.
  ~Lease();

  // What is created through this client joins the lease.
  [[nodiscard]] const Containerd& client() const { return leased_; }
  // For what is there already.
  [[nodiscard]] Result<> hold_blob(const std::string& digest) const;
  [[nodiscard]] Result<> hold_snapshot(const std::string& snapshotter, const std::string& name) const;
  void collect_at_end() { collect_ = true; }

 private:
  Containerd leased_;
  bool collect_ = false;
};

}  // namespace podstage
