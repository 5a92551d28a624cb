#include <atomic>
#include <latch>
#include <thread>

#include "support.hpp"

namespace {

using counter = std::shared_ptr<std::atomic<int>>;

void count_slowly(const counter& done) {
  std::this_thread::sleep_for(100us);
  ++*done;
}

}  // namespace

TEST_CASE("offload runs blocking calls side by side while the loop goes on") {
  on_real_drivers([]() -> task<> {
    std::atomic<int> inside = 0;
    const auto meet = [](std::atomic<int>* count) {
      for (++*count; *count < 4;) std::this_thread::yield();
      return std::this_thread::get_id();
    };
    timer last_guest;
    last_guest.start(ticks{5}, [&] { ++inside; });
    const auto threads =
        co_await all(offload(meet, vouch(&inside)), offload(meet, vouch(&inside)), offload(meet, vouch(&inside)));
    CHECK(std::get<0>(threads) != std::this_thread::get_id());

    const auto cancelled =
        co_await within(ticks{0}, offload([] { return std::this_thread::sleep_for(50ms), pattern(99); }));
    CHECK(cancelled.error() == errc::timed_out);
  });
}

TEST_CASE("a burst of blocking calls wakes every idle thread of the pool") {
  on_real_drivers([]() -> task<> {
    for (int round = 0; round < 50; ++round) {
      std::latch everyone(offload_threads);
      std::vector<task<>> calls;
      while (calls.size() < offload_threads) {
        calls.push_back(offload([](std::latch* meeting) { meeting->arrive_and_wait(); }, vouch(&everyone)));
      }
      const auto met = co_await within(10s, all(std::move(calls)));
      REQUIRE(met.has_value());
    }
  });
}

TEST_CASE("a simulation runs offload and call_on on its own thread, in no time") {
  simulate([]() -> task<> {
    const auto thread = co_await offload([] { return std::this_thread::get_id(); });
    const auto core = co_await call_on(0, core_index);
    CHECK(thread == std::this_thread::get_id());
    CHECK(core == 0);
    CHECK(now() == 0);
  });
}

TEST_CASE("every awaited offload has run when run returns, though its caller was cancelled") {
  const auto done = std::make_shared<std::atomic<int>>();
  on_every_driver([&]() -> task<> {
    task_group callers;
    for (int index = 0; index < 20'000; ++index) callers.spawn(offload(count_slowly, done));
    co_await yield();
  });
  CHECK(*done == 20'000);
}

TEST_CASE("a task that has cancelled itself still hands over the call that it awaits next") {
  const auto done = std::make_shared<std::atomic<int>>();
  bool went_on = false;
  on_every_driver([&]() -> task<> {
    auto room = std::make_unique<task_group>();
    room->spawn([&]() -> task<> {
      destroy_soon(std::move(room));
      co_await within(1s, offload(count_slowly, done));
      went_on = true;
    });
    co_await sleep_ticks(5);
  });
  CHECK(*done == 1);
  CHECK(!went_on);
}

TEST_CASE("an offloaded call that throws after its caller has gone is reported") {
  int errors = 0;
  on_real_drivers([&]() -> task<> {
    set_error_hook([&](const std::exception_ptr&) { ++errors; });
    task_group callers;
    callers.spawn(offload([] { std::this_thread::sleep_for(200ms), throw std::runtime_error("disk full"); }));
    co_await yield();
  });
  CHECK(errors == 1);
}

TEST_CASE("past its hard cap offload refuses a call, and runs all that it took" * doctest::skip(sanitized())) {
  std::atomic<std::size_t> ran = 0;
  std::size_t taken = 0;
  std::latch gate(1);
  const auto flood = [&]() -> task<std::error_code> {
    const on_exit_call open([&] { gate.count_down(); });
    const auto pass = [](std::latch* closed, std::atomic<std::size_t>* count) { closed->wait(), ++*count; };
    try {
      for (;; ++taken) co_await race(offload(pass, vouch(&gate), vouch(&ran)), []() -> task<> { co_return; }());
    } catch (const std::system_error& refusal) {
      co_return refusal.code();
    }
  };
  CHECK(run(flood(), {.finish_timeout = 5min, .slow_task_threshold = 0s}) == errc::queue_full);
  CHECK(taken >= offload_queue_capacity);
  CHECK(ran == taken);
}
