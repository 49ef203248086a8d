#include "cluster/lease.h"
#include "base/json.h"
#include "support/checks.h"

namespace podstage::test {
namespace {

using namespace std::chrono_literals;

struct LeaseRig : Http, Clock {
  Json lease;
  int version = 0;
  bool is_up = true;
  SteadyClock::time_point time;
  KubeClient client{*this, "https://api", {}};
  LeaderLease one{client, "rke2", "one", *this};
  LeaderLease two{client, "rke2", "two", *this};

  SteadyClock::time_point now() override { return time; }

  Result<HttpResponse> send(const HttpRequest& request, const std::stop_token& /*stop*/) override {
    if (!is_up) return fail(ErrorKind::unreachable, "connection refused");
    if (request.method != "GET") {
      Json change = Json::parse(request.body);
      if (change["metadata"].value("resourceVersion", "0") != fmt::to_string(version))
        return HttpResponse{.status = 409};
      change["metadata"]["resourceVersion"] = fmt::to_string(++version);
      lease.merge_patch(change);
    }
    return HttpResponse{.status = lease.is_null() ? 404 : 200, .body = lease.dump()};
  }
};

}  // namespace

TEST_CASE_METHOD(LeaseRig, "A lease passes on only when its holder has been silent for 45 s", "[charts]") {
  for (int round = 0; round < 20; ++round, time += LeaderLease::interval) {
    REQUIRE(one.contend({}));
    REQUIRE_FALSE(two.contend({}));
  }
  time += 39s;
  CHECK_FALSE(two.contend({}));
  time += 1s;
  CHECK(two.contend({}));
  CHECK_FALSE(one.contend({}));
  CHECK(lease["spec"]["leaseTransitions"] == 1);
}

TEST_CASE_METHOD(LeaseRig, "The holder outlasts a short outage, and steps back in a long one", "[charts]") {
  REQUIRE(one.contend({}));
  is_up = false;
  time += 10s;
  CHECK(one.contend({}));
  time += 10s;
  CHECK_FALSE(one.contend({}));
  is_up = true;
  CHECK(one.contend({}));
}

TEST_CASE_METHOD(LeaseRig, "A released lease is free at once", "[charts]") {
  REQUIRE(one.contend({}));
  two.release();
  CHECK_FALSE(two.contend({}));
  one.release();
  CHECK(two.contend({}));
}

}  // namespace podstage::test
