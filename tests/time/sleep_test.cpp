#include <sys/time.h>
#include <unistd.h>

#include <csignal>

#include "support.hpp"

using std::chrono::steady_clock;

TEST_CASE("a sleep resumes on its exact tick") {
  simulate([]() -> task<> {
    CHECK(now() == 0);
    co_await sleep_ticks(3);
    CHECK(now() == 3);
    co_await sleep_for(50ms);
    CHECK(now() == 8);
    co_await sleep_for(51ms);
    CHECK(now() == 14);
    co_await sleep_for(0.07s);
    CHECK(now() == 21);
    co_await sleep_until(20'000);
    CHECK(now() == 20'000);
    co_await sleep_ticks(std::int64_t{1} << 32);
    CHECK(now() == 20'000 + (std::int64_t{1} << 32));
  });
}

TEST_CASE("a delay of zero or less resumes on the next turn") {
  simulate([]() -> task<> {
    const auto turns = statistics().turns;
    co_await sleep_ticks(0);
    co_await sleep_ticks(-1);
    co_await sleep_ticks(std::numeric_limits<std::int64_t>::min());
    co_await sleep_for(std::chrono::hours::min());
    co_await sleep_until(-5);
    CHECK(statistics().turns == turns + 5);
    CHECK(now() == 0);
  });
}

TEST_CASE("huge delays neither wrap nor fire early") {
  on_every_driver([]() -> task<> {
    co_await sleep_ticks(2);
    const auto first = co_await race(sleep_ticks(std::int64_t{1} << 31), sleep_ticks(std::int64_t{1} << 32),
                                     sleep_ticks(timing_wheel::never), sleep_for(std::chrono::hours::max()),
                                     sleep_for(std::chrono::nanoseconds::max()), sleep_for(1e300s), sleep_ticks(20));
    CHECK(first.index() == 6);
  });
}

TEST_CASE("sleeps and timers of one tick fire in the order armed") {
  on_every_driver([]() -> task<> {
    std::vector<int> order;
    const std::int64_t tick = now() + 300;
    task_group group;
    for (int index = 0; index < 100; ++index) {
      group.spawn([&, index]() -> task<> { co_await sleep_until(tick), order.push_back(index); });
      if (index % 10 == 0) co_await sleep_ticks(1);
    }
    co_await group.join();
    CHECK(order.size() == 100);
    CHECK(std::ranges::is_sorted(order));
  });
}

TEST_CASE("a duration never ends early") {
  on_real_drivers(
      []() -> task<> {
        for (const auto length : {1ms, 7ms, 10ms, 23ms}) {
          hold_the_loop(3ms);
          const auto start = steady_clock::now();
          co_await sleep_for(length);
          CHECK(steady_clock::now() - start >= length);
        }
      },
      {});
}

TEST_CASE("ticks stay on the clock's grid") {
  on_real_drivers([]() -> task<> {
    for (int round = 0; round < 200; ++round) {
      const auto before = statistics().uptime;
      co_await sleep_ticks(1);
      const std::int64_t tick = now();
      REQUIRE(tick >= before / 1ms);
      REQUIRE(tick <= statistics().uptime / 1ms);
    }
  });
}

TEST_CASE("100,000 sleepers cost one timeout a tick, and none are submitted without timers") {
  // The loop also ticks while it gives back the memory that earlier tests have used.
  for (auto time = 0s; detail::block_pool::needs_trimming(); time += 1s) detail::block_pool::trim(time);
  on_real_drivers(
      []() -> task<> {
        for (int round = 0; round < 100; ++round) co_await yield();
        co_await offload([] { hold_the_loop(30ms); });
        CHECK(statistics().tick_timeouts == 0);

        task_group sleepers;
        for (int index = 0; index < 100'000; ++index) {
          sleepers.spawn([](int delay) -> task<> { co_await sleep_ticks(delay); }(1 + index % 40));
        }
        co_await sleepers.join();
        const loop_statistics after = statistics();
        CHECK(after.wakes == 100'000);
        CHECK(after.tick_timeouts > 0);
        CHECK(after.tick_timeouts <= after.ticks + 1);
      },
      {});
}

TEST_CASE("after a stall overdue timers fire once, in deadline order, and missed ticks are not replayed") {
  on_every_driver([]() -> task<> {
    std::vector<int> order;
    int beats = 0;
    task_group group;
    const std::int64_t start = now();
    for (const int delay : {90, 70, 80}) {
      group.spawn([&, delay]() -> task<> { co_await sleep_until(start + delay), order.push_back(delay); });
    }
    group.spawn([&]() -> task<> {
      for (;; ++beats) co_await sleep_ticks(1);
    });
    co_await yield();
    hold_the_loop(150ms);
    const std::int64_t resumed = now();
    beats = 0;
    co_await sleep_ticks(2);
    CHECK(order == std::vector{70, 80, 90});
    CHECK(beats <= now() - resumed + 1);
  });
}

TEST_CASE("a handler that computes and then sleeps still waits") {
  on_real_drivers(
      []() -> task<> {
        hold_the_loop(400ms);
        const auto start = steady_clock::now();
        co_await sleep_ticks(20);
        CHECK(steady_clock::now() - start >= 170ms);
      },
      {});
}

TEST_CASE("a sleeper that computes amid a busy tick and arriving input still sees time move") {
  on_real_drivers(
      []() -> task<> {
        std::array<int, 2> pipe_ends{};
        REQUIRE(pipe(pipe_ends.data()) == 0);
        const on_exit_call close_both([&] { std::ranges::for_each(pipe_ends, close); });
        descriptor_watch watch(pipe_ends[0]);
        task_group reader;
        reader.spawn([&]() -> task<> { co_await watch.readable(); });
        const std::int64_t busy_tick = now() + 5;
        task_group herd;
        for (int index = 0; index < 2000; ++index) {
          herd.spawn([&, index]() -> task<> {
            co_await sleep_until(busy_tick);
            if (index == 100) CHECK(write(pipe_ends[1], "x", 1) == 1);
            if (index != 1000) co_return;
            const std::int64_t before = now();
            hold_the_loop(100ms);
            CHECK(now() >= before + 8);
          });
        }
        co_await herd.join();
        const auto heard = co_await within(5s, reader.join());
        CHECK(heard.has_value());
      },
      {});
}

TEST_CASE("tasks that only yield, or only wake each other, do not stop time") {
  on_every_driver([]() -> task<> {
    channel<int> ball(1);
    task_group busy;
    busy.spawn([]() -> task<> {
      for (;;) co_await yield();
    });
    busy.spawn([&]() -> task<> {
      for (;;) co_await ball.send(1);
    });
    busy.spawn([&]() -> task<> {
      for (;;) co_await ball.receive();
    });
    co_await sleep_ticks(2);
    CHECK(now() >= 2);
  });
}

TEST_CASE("a signal every millisecond does not disturb the loop") {
  on_real_drivers([]() -> task<> {
    struct sigaction quiet{};
    quiet.sa_handler = [](int) {};
    sigaction(SIGALRM, &quiet, nullptr);
    const itimerval every_millisecond{{0, 1000}, {0, 1000}};
    setitimer(ITIMER_REAL, &every_millisecond, nullptr);
    const on_exit_call stop([] {
      const itimerval off{};
      setitimer(ITIMER_REAL, &off, nullptr);
    });

    const auto start = steady_clock::now();
    co_await sleep_for(100ms);
    CHECK(steady_clock::now() - start >= 100ms);
    CHECK(statistics().turns < 2000);
  });
}

TEST_CASE("within gives the value, the wait's own error, or a timeout") {
  simulate([]() -> task<> {
    const auto slow = [](int delay) -> task<int> {
      co_await sleep_ticks(delay);
      co_return delay;
    };
    const result<int> in_time = co_await within(ticks{5}, slow(5));
    CHECK(*in_time == 5);
    const result<int> late = co_await within(50ms, slow(6));
    CHECK(late.error() == errc::timed_out);
    CHECK(now() == 10);
    const result<int> nested = co_await within(ticks{2}, within(ticks{9}, slow(5)));
    CHECK(nested.error() == errc::timed_out);

    channel<int> closed(1);
    closed.close();
    const result<int> ended = co_await within(1s, closed.receive());
    CHECK(ended.error() == errc::end_of_stream);
    CHECK(statistics().timers == 0);
  });
}

TEST_CASE("data beats a timeout that is due on the same tick") {
  simulate([]() -> task<> {
    channel<int> items(1);
    spawn([&]() -> task<> {
      co_await sleep_ticks(5);
      CHECK(items.try_send(1));
    });
    const auto item = co_await within(ticks{5}, items.receive());
    CHECK(item.has_value());

    event flag;
    int in_time = 0;
    task_group more_than_one_turn_takes;
    for (int index = 0; index < 20'000; ++index) {
      more_than_one_turn_takes.spawn([&]() -> task<> {
        const auto outcome = co_await within(ticks{5}, flag.wait());
        in_time += outcome ? 1 : 0;
      });
    }
    co_await yield();
    co_await sleep_ticks(5);
    flag.set();
    co_await more_than_one_turn_takes.join();
    CHECK(in_time == 20'000);
  });
}
