#include <memory>

#include "support.hpp"

namespace {

task<int> twice(int value) { co_return 2 * value; }

task<int> fail_after(std::int64_t delay) {
  co_await sleep_ticks(delay);
  throw std::runtime_error("boom");
}

task<int> value_after(std::int64_t delay, int value) {
  co_await sleep_ticks(delay);
  co_return value;
}

task<int> descend(int depth, bool park) {
  if (depth == 0 && park) co_await forever();
  if (depth == 0) co_return 0;
  const int below = co_await descend(depth - 1, park);
  co_return below + 1;
}

task<> note(lines& log, std::string entry) {
  log.push_back(std::move(entry));
  co_return;
}

}  // namespace

TEST_CASE("run returns the value of its task, or rethrows") {
  CHECK(run(twice(21)) == 42);
  CHECK(*run([]() -> task<std::unique_ptr<int>> { co_return std::make_unique<int>(3); }()) == 3);
  CHECK_THROWS_WITH(run(fail_after(0)), "boom");
}

TEST_CASE("a task that is never awaited never runs, and frees its arguments") {
  const auto shared = std::make_shared<int>(0);
  static_cast<void>([](std::shared_ptr<int> held) -> task<> { co_return static_cast<void>(++*held); }(shared));
  CHECK(*shared == 0);
  CHECK(shared.use_count() == 1);
}

TEST_CASE("a million awaits that complete at once use no stack, side by side or nested") {
  simulate([]() -> task<> {
    int sum = 0;
    for (int round = 0; round < 1'000'000; ++round) sum += co_await twice(1);
    CHECK(sum == 2'000'000);
    const int depth = co_await descend(1'000'000, false);
    CHECK(depth == 1'000'000);
    const auto cancelled = co_await within(ticks{1}, descend(1'000'000, true));
    CHECK(cancelled.error() == errc::timed_out);
  });
}

TEST_CASE("spawned tasks start after their spawner suspends, in spawn order") {
  simulate([]() -> task<> {
    lines log;
    task_group group;
    group.spawn(note(log, "first"));
    spawn(note(log, "second"));
    group.spawn(note, std::ref(log), "third");
    log.emplace_back("spawner");
    CHECK(group.size() == 2);
    co_await group.join();
    CHECK(log == lines{"spawner", "first", "second", "third"});
  });
}

TEST_CASE("spawn keeps a callable and its arguments alive") {
  simulate([]() -> task<> {
    std::string seen;
    spawn(
        [&seen, captured = std::string(40, 'c')](const std::string& argument) -> task<> {
          co_await sleep_ticks(2);
          seen = captured + argument;
        },
        std::string(40, 'a'));
    co_await sleep_ticks(3);
    CHECK(seen == std::string(40, 'c') + std::string(40, 'a'));
  });
}

TEST_CASE("an exception ends one task and is reported once") {
  const scenario one_fails = []() -> task<> {
    task_group group;
    int finished = 0;
    group.spawn([]() -> task<> { co_await fail_after(1); });
    group.spawn([&]() -> task<> { finished = co_await value_after(2, 1); });
    co_await group.join();
    CHECK(finished == 1);
    CHECK(statistics().task_errors == 1);
  };
  const std::string printed =
      stderr_of([&] { run(one_fails(), {.driver = driver_kind::epoll, .slow_task_threshold = 0s}); });
  CHECK(std::ranges::count(printed, '\n') == 1);
  CHECK(contains(printed, "task_test.cpp"));
  CHECK(contains(printed, "failed: boom\n"));

  int hooked = 0;
  simulate([&]() -> task<> {
    set_error_hook([&](const std::exception_ptr&) { ++hooked; });
    co_await one_fails();
  });
  CHECK(hooked == 1);
}

TEST_CASE("join also waits for a task that is added as the group empties") {
  simulate([]() -> task<> {
    task_group group;
    group.spawn([]() -> task<> { co_await sleep_ticks(1); });
    spawn([&]() -> task<> {
      co_await sleep_ticks(1);
      group.spawn([]() -> task<> { co_await sleep_ticks(5); });
    });
    co_await group.join();
    CHECK(now() == 6);
  });
}

TEST_CASE("race gives the first result and cancels the rest") {
  simulate([]() -> task<> {
    const auto winner = co_await race(value_after(5, 1), value_after(3, 2), sleep_ticks(4));
    CHECK(winner.index() == 1);
    CHECK(std::get<1>(winner) == 2);
    CHECK(now() == 3);
    CHECK(statistics().timers == 0);
    const auto tie = co_await race(twice(1), twice(2));
    CHECK(tie.index() == 0);
  });
}

TEST_CASE("all gives every result, in order") {
  simulate([]() -> task<> {
    const auto values = co_await all(value_after(5, 1), sleep_ticks(2), value_after(3, 2));
    CHECK(values == std::tuple(1, std::monostate{}, 2));
    CHECK(now() == 5);

    std::vector<task<int>> many;
    for (int index = 0; index < 3; ++index) many.push_back(value_after(3 - index, index));
    const auto listed = co_await all(std::move(many));
    CHECK(listed == std::vector{0, 1, 2});
    const auto none = co_await all(std::vector<task<int>>());
    CHECK(none.empty());
  });
}

TEST_CASE("race and all rethrow at once") {
  const auto tick_of_failure = [](auto combined) -> task<std::int64_t> {
    try {
      co_await combined;
    } catch (const std::runtime_error&) {
      co_return now();
    }
    co_return -1;
  };
  CHECK(simulation{}.run(tick_of_failure(all(fail_after(2), value_after(9, 0)))) == 2);
  CHECK(simulation{}.run(tick_of_failure(race(value_after(9, 0), fail_after(2)))) == 2);
}

TEST_CASE("the task dump groups tasks by origin and by what they wait for") {
  simulate([]() -> task<> {
    event never_set;
    task_group group;
    for (int index = 0; index < 1000; ++index) group.spawn(forever());
    const int spawn_line = __LINE__ - 1;
    group.spawn([&]() -> task<> { co_await within(1h, never_set.wait()); });
    co_await yield();

    const auto groups = summarize_tasks();
    REQUIRE(groups.size() == 3);
    CHECK(groups[0].count == 1000);
    CHECK(contains(dump_tasks(),
                   "1000  forever (spawned at task_test.cpp:" + std::to_string(spawn_line) + "): asleep\n"));
    CHECK(contains(dump_tasks(), "waiting for an event"));
  });
}
