#include <memory>

#include "support.hpp"

using moments = std::vector<std::int64_t>;

TEST_CASE("a timer fires once, and can be pushed back, brought forward and cancelled") {
  simulate([]() -> task<> {
    moments fired;
    timer alarm;
    alarm.start(ticks{10}, [&, move_only = std::make_unique<int>()] { fired.push_back(now()); });
    co_await sleep_ticks(4);
    CHECK(alarm.remaining() == 6);
    alarm.restart(ticks{500});
    CHECK(alarm.remaining() == ticks{500});
    co_await sleep_until(600);
    CHECK(!alarm.pending());
    alarm.restart(1s);
    alarm.restart(ticks{2});
    co_await sleep_until(800);
    alarm.restart(ticks{0});
    alarm.restart(ticks{1});
    co_await sleep_until(900);
    alarm.restart(ticks{1});
    alarm.cancel();
    co_await sleep_until(1000);
    CHECK(fired == moments{504, 602, 801});
  });
}

TEST_CASE("a callback may restart, replace or destroy its own timer") {
  simulate([]() -> task<> {
    moments fired;
    auto alarm = std::make_unique<timer>();
    alarm->start(ticks{1}, [&] {
      fired.push_back(now());
      if (fired.size() == 1) return alarm->restart(ticks{2});
      alarm->start_repeating(ticks{4}, [&, captured = std::string(50, 'x')] {
        alarm.reset();
        fired.push_back(now() + std::ssize(captured));
      });
    });
    co_await sleep_ticks(50);
    CHECK(fired == moments{1, 3, 57});
  });
}

TEST_CASE("a timer that another destroys on their common tick never fires") {
  simulate([]() -> task<> {
    bool fired = false;
    timer first;
    auto second = std::make_unique<timer>();
    first.start(ticks{3}, [&] { second.reset(); });
    second->start(ticks{3}, [&] { fired = true; });
    co_await sleep_ticks(5);
    CHECK(!fired);
  });
}

TEST_CASE("a repeating timer does not drift, survives an exception, and skips what a stall missed") {
  simulate(
      []() -> task<> {
        moments fired;
        int errors = 0;
        set_error_hook([&](const std::exception_ptr&) { ++errors; });
        timer beat;
        beat.start_repeating(25ms, [&] { fired.push_back(now()), throw std::runtime_error("boom"); });
        co_await sleep_until(11);
        hold_the_loop(100ms);
        co_await sleep_until(26);
        CHECK(fired == moments{3, 5, 8, 10, 21, 23, 25});
        CHECK(errors == 7);
      },
      {.slow_task_threshold = 0s});
}

TEST_CASE("a timer may outlive its loop") {
  timer alarm;
  simulate([&]() -> task<> { co_return alarm.start(ticks{1}, [] { FAIL("it fired"); }); });
  CHECK(!alarm.pending());
}

TEST_CASE("a ticker keeps its average rate when its period is no whole number of ticks") {
  simulate([]() -> task<> {
    ticker frames(std::chrono::duration<int, std::ratio<1, 60>>(1));
    for (int number = 1; number <= 5999; ++number) {
      const auto frame = co_await frames.next();
      REQUIRE(frame.number == number);
      REQUIRE(frame.missed == 0);
    }
    CHECK(now() == 9999);
    CHECK_THROWS_AS(ticker(1ms), std::invalid_argument);
  });
}

TEST_CASE("60 Hz is even on a tick of a sixtieth of a second, however that is rounded") {
  for (const auto tick : {16'666'666ns, per_second(60)}) {
    simulate(
        []() -> task<> {
          ticker frames(per_second(60));
          for (int number = 1; number <= 1000; ++number) {
            const auto frame = co_await frames.next();
            REQUIRE(now() == number);
            REQUIRE(frame.step.count() == doctest::Approx(1.0 / 60));
          }
        },
        {.tick = tick});
  }
}

TEST_CASE("after a stall a ticker skips frames, or catches up on a bounded number") {
  simulate([]() -> task<> {
    ticker skipping(ticks{1});
    ticker catching_up(ticks{1}, {.catch_up = 2});
    hold_the_loop(90ms);
    const auto skipped = co_await skipping.next();
    CHECK(skipped.number == 9);
    CHECK(skipped.missed == 8);
    for (const auto& [number, missed] : {std::pair{7, 6}, {8, 0}, {9, 0}}) {
      const auto frame = co_await catching_up.next();
      CHECK(frame.number == number);
      CHECK(frame.missed == missed);
      CHECK(now() == 9);
    }
  });
}

TEST_CASE("a paused game clock holds its sleeps, timers and tickers, and costs the loop nothing") {
  simulate([]() -> task<> {
    static_assert(sizeof(game_clock) <= 256);
    moments fired;
    game_clock clock;
    timer alarm(clock);
    alarm.start(200ms, [&] { fired.push_back(now()); });
    task_group group;
    group.spawn([&]() -> task<> { co_await clock.sleep_ticks(10), fired.push_back(now()); });
    group.spawn([&]() -> task<> {
      ticker frames(clock, ticks{30});
      co_await frames.next();
      fired.push_back(now());
    });

    co_await sleep_ticks(4);
    clock.pause();
    CHECK(statistics().timers == 0);
    co_await sleep_ticks(100);
    CHECK(clock.now() == 4);
    CHECK(alarm.remaining() == 16);
    clock.resume();
    co_await group.join();
    CHECK(fired == moments{110, 120, 130});
  });
}

TEST_CASE("chained sleeps keep pace with a scaled clock") {
  for (const auto& [scale, loop_ticks] : {std::pair{2.0, 150}, {10.0, 30}, {0.1, 3000}, {1.5, 200}}) {
    simulate([scale = scale, loop_ticks = loop_ticks]() -> task<> {
      game_clock clock;
      clock.set_scale(scale);
      for (int round = 1; round <= 100; ++round) {
        co_await clock.sleep_for(30ms);
        REQUIRE(clock.now() == 3 * round);
      }
      CHECK(now() == loop_ticks);
      CHECK_THROWS_AS(clock.set_scale(-1), std::invalid_argument);
    });
  }
}

TEST_CASE("input that arrived in a stall goes before the overdue timers of a game clock") {
  simulate([]() -> task<> {
    auto ends = co_await stream_pair();
    game_clock clock;
    timer frame(clock);
    timer idle(clock);
    timer pause;
    bool kicked = false;
    pause.start(ticks{1}, [&] { ends.client.send("here"), hold_the_loop(90ms); });
    frame.start(ticks{1}, [] {});
    idle.start(ticks{5}, [&] { kicked = true; });
    co_await ends.server.read_some();
    CHECK(!kicked);
  });
}

TEST_CASE("a game clock may be paused or destroyed by its own timer") {
  simulate([]() -> task<> {
    auto clock = std::make_unique<game_clock>();
    int fired = 0;
    timer pausing(*clock);
    timer destroying(*clock);
    timer last(*clock);
    pausing.start(ticks{2}, [&] { ++fired, clock->pause(); });
    destroying.start(ticks{2}, [&] { ++fired, clock.reset(); });
    last.start(ticks{2}, [&] { ++fired; });
    co_await sleep_ticks(9);
    CHECK(fired == 1);
    clock->resume();
    co_await sleep_ticks(9);
    CHECK(fired == 2);
  });
}

TEST_CASE("tasks that sleep on a clock that is destroyed end, with an error that says so") {
  on_every_driver([]() -> task<> {
    int errors = 0;
    set_error_hook([&](const std::exception_ptr& error) {
      CHECK_THROWS_WITH(std::rethrow_exception(error), doctest::Contains("game_clock was destroyed"));
      ++errors;
    });
    auto clock = std::make_unique<game_clock>();
    clock->pause();
    task_group sleepers;
    sleepers.spawn([&]() -> task<> { co_await clock->sleep_ticks(5); });
    sleepers.spawn([&]() -> task<> {
      ticker frames(*clock, ticks{5});
      co_await frames.next();
    });
    co_await yield();
    clock.reset();
    co_await sleepers.join();
    CHECK(errors == 2);
  });
}

TEST_CASE("a clock that is destroyed also ends what was already due on it") {
  simulate([]() -> task<> {
    int errors = 0;
    int fired = 0;
    set_error_hook([&](const std::exception_ptr&) { ++errors; });
    auto clock = std::make_unique<game_clock>();
    ticker frames(*clock, ticks{1});
    timer beat(*clock);
    beat.start_repeating(ticks{100}, [&] { ++fired; });
    co_await clock->sleep_ticks(3);
    co_await clock->sleep_ticks(0);
    CHECK(now() == 3);

    beat.restart(ticks{0});
    spawn([&]() -> task<> { co_await frames.next(); });
    spawn([&]() -> task<> { co_return clock.reset(); });
    co_await sleep_ticks(0);
    co_await sleep_ticks(2);
    CHECK(errors == 1);
    CHECK(fired == 0);
  });
}
