#include "base/process.h"

#include <csignal>
#include <thread>

#include "support/checks.h"

namespace podstage::test {

TEST_CASE("A program gets its input and only the variables that it is given", "[process]") {
  const Program program{{"/bin/sh", "-c", "/bin/cat; echo \"$GIVEN/$HOME\" >&2; exit 3"}, {{"GIVEN", "a b"}}};
  const auto ran = must(run_program(program, std::chrono::minutes(1), {}, "input"));
  CHECK(ran.status == 3);
  CHECK(ran.output == "input");
  CHECK(ran.errors == "a b/\n");
}

TEST_CASE("A program that cannot start or does not end is an error", "[process]") {
  CHECK_THAT(error_of(run_program({{"/no/such/program"}})), Contains("cannot run /no/such/program: No such file"));
  CHECK_THAT(error_of(run_program({{"/bin/sleep", "600"}}, std::chrono::milliseconds(10))), Contains("did not finish"));
  std::stop_source stop;
  stop.request_stop();
  CHECK_THAT(error_of(run_program({{"/bin/sleep", "600"}}, std::chrono::hours(1), stop.get_token())),
             Contains("interrupted"));
}

TEST_CASE("A child outlives the thread that started it, but not its owner", "[process]") {
  std::optional<Result<Child>> child;
  std::thread([&] { child = Child::start({{"/bin/sleep", "600"}}); }).join();
  REQUIRE(child->has_value());
  CHECK_FALSE((*child)->wait(std::chrono::milliseconds(50)));
  const pid_t pid = (*child)->pid();
  child.reset();
  CHECK(::kill(pid, 0) == -1);
}

TEST_CASE("A child's death by a signal is told as a shell tells it", "[process]") {
  const Child child = must(Child::start({{"/bin/sleep", "600"}}));
  ::kill(child.pid(), SIGKILL);
  CHECK(child.wait(std::chrono::minutes(1)) == 137);
}

}  // namespace podstage::test
