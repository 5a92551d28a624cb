#include <sched.h>

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "support.hpp"

namespace {

thread_local std::vector<int> arrived;

void note_arrival(int number) { arrived.push_back(number); }
task<> note_arrival_and_sleep(int number) {
  arrived.push_back(number);
  co_await sleep_ticks(1);
}

/// Echoes a few bytes, then moves on to the other core, until the input ends.
task<> roam(tcp_stream peer, vouched<std::atomic<int>*> moves);
task<> roam_from_here(tcp_stream peer, std::atomic<int>* moves) { return roam(std::move(peer), vouch(moves)); }
task<> roam(tcp_stream peer, vouched<std::atomic<int>*> moves) {
  const auto some = co_await peer.read_some(1000);
  if (!some) co_return;
  co_await peer.write(*some);
  ++*moves.value;
  co_await move_to(1 - core_index(), std::move(peer), roam_from_here, moves);
}

}  // namespace

TEST_CASE("each allowed CPU gets one pinned loop") {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::mutex guard;
  std::set<int> cpus;
  run_on_cores([&]() -> task<> {
    const std::scoped_lock lock(guard);
    cpus.insert(sched_getcpu());
    co_return;
  });
  CHECK(std::ssize(cpus) == CPU_COUNT(&allowed));
}

TEST_CASE("a call returns its value or its exception, from a function or a coroutine") {
  on_two_cores([]() -> task<> {
    const auto where = co_await call_on(1, core_index);
    CHECK(where == 1);
    const auto slowly = [](std::unique_ptr<int> value, const std::string& unit) -> task<std::string> {
      co_await sleep_ticks(1);
      co_return std::to_string(*value) + unit;
    };
    const std::string answer = co_await call_on(1, slowly, std::make_unique<int>(4), std::string(" gold"));
    CHECK(answer == "4 gold");

    std::string error;
    try {
      co_await call_on(1, [] { throw std::runtime_error("boom"); });
    } catch (const std::runtime_error& thrown) {
      error = thrown.what();
    }
    CHECK(error == "boom");
    CHECK_THROWS_AS(core_handle(2), std::out_of_range);
  });
}

TEST_CASE("calls and posts keep their order; at a full queue a post fails and a call waits") {
  on_two_cores(
      []() -> task<> {
        CHECK(post(1, [] { hold_the_loop(50ms); }).has_value());
        int number = 0;
        while (number % 2 == 0 ? post(1, note_arrival, number) : post(1, note_arrival_and_sleep, number)) ++number;
        CHECK(number >= 7);

        std::vector<task<>> calls;
        for (int index = 0; index < 100; ++index) calls.push_back(call_on(1, note_arrival, number++));
        co_await all(std::move(calls));
        const auto seen = co_await call_on(1, [] { return arrived; });
        CHECK(std::ssize(seen) == number);
        CHECK(std::ranges::is_sorted(seen));
      },
      {.queue_capacity = 8});
}

TEST_CASE("a thread outside the library can post, and is told when the core has stopped") {
  std::optional<core_handle> home;
  on_real_drivers([&]() -> task<> {
    event heard;
    home = this_core();
    const std::jthread outsider(
        [&] { static_cast<void>(post(*home, [](event* flag) { flag->set(); }, vouch(&heard))); });
    co_await heard.wait();
  });
  CHECK((home && post(*home, [] {}).error() == errc::core_stopped));
}

TEST_CASE("stopping with calls in flight hangs nobody, and frees every argument") {
  const auto token = std::make_shared<int>();
  std::atomic<int> refusals = 0;
  for (int round = 0; round < 20; ++round) {
    run_on_cores(
        [&]() -> task<> {
          task_group callers;
          for (int index = 0; index < 64; ++index) {
            callers.spawn([&, index]() -> task<> {
              const auto nap = [](std::shared_ptr<int>, int delay) -> task<> { co_await sleep_ticks(delay); };
              try {
                for (;;) co_await within(ticks{2}, call_on(1 - core_index(), nap, token, index % 4));
              } catch (const std::system_error& error) {
                refusals += error.code() == errc::core_stopped ? 1 : 0;
              }
            });
          }
          co_await within(core_index() == 0 ? ticks{round % 5} : ticks{10'000}, callers.join());
        },
        {.count = 2, .loop = {.tick = 1ms, .slow_task_threshold = 0s}});
  }
  CHECK(refusals == 20 * 64);
  CHECK(token.use_count() == 1);
}

TEST_CASE("if one core fails, all stop and the error is reported") {
  const scenario main = []() -> task<> {
    if (core_index() == 1) throw std::runtime_error("core 1 failed");
    co_await stop_requested();
  };
  CHECK_THROWS_WITH(run_on_cores(main, {.count = 2}), "core 1 failed");
  CHECK_THROWS_AS(run_on_cores(main, {.count = 2, .loop = {.tick = 0ms}}), std::invalid_argument);
}

TEST_CASE("cores share one port, also for port 0, and a second server is refused") {
  on_two_cores([]() -> task<> {
    static constexpr listen_options shared{.sharing = port_sharing::between_cores};
    const listener own = listen(address::loopback(), shared).value();
    const address other =
        co_await call_on(1, [] { return listen(address::loopback(), shared).value().local_address(); });
    CHECK(other == own.local_address());

    std::error_code second;
    const scenario copy = [&]() -> task<> {
      const std::error_code error = listen(own.local_address(), shared).error();
      if (core_index() == 0) second = error;
      co_return;
    };
    stderr_of([&] { run_on_cores(copy, {.count = 2, .pin = false}); });
    CHECK(second == std::errc::address_in_use);
  });
}

TEST_CASE("10,000 moves under traffic lose, repeat and reorder no byte") {
  std::atomic<int> moves = 0;
  on_two_cores([&]() -> task<> {
    const std::string sent = pattern(1'000'000);
    task_group clients;
    for (int index = 0; index < 10; ++index) {
      clients.spawn([&]() -> task<> {
        auto ends = co_await stream_pair({.inbox = 3000}, {.send_buffer = 8192});
        spawn(roam_from_here(std::move(ends.server), &moves));
        ends.client.send(sent);
        ends.client.shutdown_output();
        const auto echoed = co_await read_to_end(ends.client);
        CHECK((echoed.first == sent));
      });
    }
    co_await clients.join();
  });
  CHECK(moves >= 10'000);
}

TEST_CASE("a connection whose move fails or is cancelled still gets its last message") {
  on_two_cores([]() -> task<> {
    for (const bool cancelled : {true, false}) {
      if (!cancelled) CHECK(post(1, request_stop).has_value());
      co_await until([cancelled] { return cancelled || !post(1, [] {}); });
      auto ends = co_await connection_pair(line_framing());
      ends.server.send("last");
      const auto moved =
          co_await race(move_to(1, std::move(ends.server), [](connection) {}), sleep_ticks(cancelled ? 0 : 500));
      if (!cancelled) CHECK(std::get<0>(moved).error() == errc::core_stopped);
      const auto last = co_await ends.client.receive();
      CHECK(text(last) == "last");
    }
  });
}

TEST_CASE("the statistics and tasks of all cores can be gathered") {
  on_two_cores([]() -> task<> {
    const auto cores = co_await statistics_of_all_cores();
    CHECK(contains(to_prometheus(cores), "cotick_tasks{core=\"1\"} 1\n"));
    const std::string tasks = co_await dump_tasks_of_all_cores();
    CHECK(contains(tasks, "waiting for the request to stop"));
  });
}

TEST_CASE("a message stays right on the core that received it after its connection has moved on") {
  on_two_cores([]() -> task<> {
    auto ends = co_await connection_pair(line_framing());
    ends.client.send("first");
    ends.client.send("second");
    const auto first = co_await ends.server.receive();
    co_await move_to(1, std::move(ends.server), [](connection peer) -> task<> {
      while (auto line = co_await peer.receive()) peer.send(*line);
    });
    const auto echo = co_await ends.client.receive();
    CHECK(text(first) + text(echo) == "firstsecond");
  });
}

TEST_CASE("a function that returns a race has it awaited on the other core") {
  on_two_cores([]() -> task<> {
    const auto first = co_await call_on(1, [] { return race(sleep_ticks(1000), sleep_ticks(1)); });
    CHECK(first.index() == 1);
  });
}
