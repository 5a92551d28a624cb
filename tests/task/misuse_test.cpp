#include <thread>

#include "support.hpp"

namespace {

void check_task_stops_with(std::string_view message, const scenario& misuse) {
  check_stops_with(message, [&] { simulate(misuse); });
}

task<bool> truth() { co_return true; }

bool body_ran = false;

task<> without_a_local_variable() {
  if (co_await truth()) body_ran = true;
}

}  // namespace

TEST_CASE("misuse stops the program with a message that names it") {
  check_stops_with("no loop on this thread", [] { now(); });
  check_stops_with("holds an error", [] { static_cast<void>(*result<int>(errc::closed)); });
  check_task_stops_with("already runs a loop", []() -> task<> { co_return static_cast<void>(run(truth())); });
  check_task_stops_with("moved-from task", []() -> task<> {
    task<bool> once = truth();
    co_await once;
    co_await once;
  });
  check_task_stops_with("two tasks read one stream", []() -> task<> {
    auto ends = co_await stream_pair();
    co_await all(ends.server.read_some(), ends.server.read_some());
  });
  check_task_stops_with("another thread's loop", []() -> task<> {
    auto ends = co_await stream_pair();
    std::jthread([&] { ends.server.send("from elsewhere"); }).join();
  });
  check_task_stops_with("before it was ever started", []() -> task<> { co_return timer().restart(1s); });
}

TEST_CASE("a coroutine that g++ 12 miscompiles either works or stops with advice") {
  const child_outcome outcome = in_child_process([] {
    simulation{}.run(without_a_local_variable());
    if (body_ran) static_cast<void>(std::fputs("it worked", stderr));
  });
  CHECK(contains(outcome.errors, outcome.aborted ? "Store the result in a variable" : "it worked"));
}
