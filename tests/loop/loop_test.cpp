#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "support.hpp"

namespace {

task<> nothing() { co_return; }

task<> hog() {
  co_await yield();
  hold_the_loop(60ms);
}

}  // namespace

TEST_CASE("an option out of range is refused by name") {
  CHECK_THROWS_WITH(run(nothing(), {.tick = 999us}), doctest::Contains("tick must be from 1 ms"));
  CHECK_THROWS_WITH(run(nothing(), {.shutdown_timeout = -1s}), doctest::Contains("shutdown_timeout"));
  CHECK_THROWS_WITH(run(nothing(), {.uring = {.receive_buffers = 3}}), doctest::Contains("power of two"));
}

TEST_CASE("the statistics name the driver") {
  const auto name = []() -> task<std::string_view> { co_return statistics().driver; };
  CHECK(run(name(), {.driver = driver_kind::epoll}) == "epoll");
  CHECK(simulation{}.run(name()) == "simulation");
}

TEST_CASE("a histogram gives bucket bounds as quantiles") {
  histogram values;
  for (int index = 0; index < 99; ++index) values.record(70us);
  const histogram earlier = values;
  values.record(3ms);
  CHECK(values.quantile(0.5) == 100us);
  CHECK(values.quantile(1) == 5ms);
  CHECK(values.since(earlier).count() == 1);
}

TEST_CASE("a task that holds the loop is named, but not every time") {
  const auto hogs = []() -> task<std::uint64_t> {
    task_group group;
    group.spawn(forever());
    for (int index = 0; index < 3; ++index) group.spawn(hog());
    co_await sleep_ticks(30);
    co_return statistics().slow_tasks;
  };
  std::uint64_t slow = 0;
  const std::string printed =
      stderr_of([&] { slow = run(hogs(), {.driver = driver_kind::epoll, .slow_task_threshold = 40ms}); });
  CHECK(slow >= 3);
  CHECK(std::ranges::count(printed, '\n') == 1);
  CHECK(contains(printed, "hog (spawned at loop_test.cpp:"));
}

TEST_CASE("a main task that is slow in its first step is named too") {
  const auto slow_start = []() -> task<> {
    hold_the_loop(200ms);
    co_await yield();
  };
  CHECK(contains(stderr_of([&] { simulate(slow_start); }), "(defined at loop_test.cpp:"));
}

TEST_CASE("a signal is kept until awaited, reaches every set, and is handed back afterwards") {
  on_real_drivers([]() -> task<> {
    {
      signal_set first(SIGUSR1, SIGUSR2);
      signal_set second(SIGUSR2);
      static_cast<void>(raise(SIGUSR1));
      const auto kept = co_await first.next();
      CHECK(*kept == SIGUSR1);

      timer later;
      later.start(ticks{2}, [] { kill(getpid(), SIGUSR2); });
      const auto both = co_await all(first.next(), second.next());
      CHECK(*std::get<0>(both) == SIGUSR2);
      CHECK(*std::get<1>(both) == SIGUSR2);
    }
    CHECK((std::signal(SIGUSR1, SIG_DFL) == SIG_DFL));
    CHECK_THROWS_WITH(signal_set(SIGKILL), doctest::Contains("cannot catch signal 9"));
  });
}

TEST_CASE("stop_on_signals turns SIGTERM into a request to stop") {
  on_real_drivers(
      []() -> task<> {
        static_cast<void>(raise(SIGTERM));
        co_await stop_requested();
        static_cast<void>(raise(SIGTERM));  // A repeat is harmless.
        CHECK(stopping());
      },
      {.stop_on_signals = true});
}

TEST_CASE("a main task that ignores the request to stop is cancelled at the deadline") {
  std::int64_t ended_on = 0;
  const scenario stubborn = [&]() -> task<> {
    const on_exit_call note([&] { ended_on = now(); });
    request_stop();
    co_await forever();
  };
  stderr_of([&] { CHECK_THROWS_WITH(simulate(stubborn), doctest::Contains("did not return")); });
  CHECK(ended_on == 500);
}

TEST_CASE("a foreign descriptor can be awaited, again and again, and the wait cancelled") {
  on_real_drivers([]() -> task<> {
    std::array<int, 2> ends{};
    REQUIRE(pipe2(ends.data(), O_NONBLOCK) == 0);
    const on_exit_call close_both([&] { close(ends[0]), close(ends[1]); });
    descriptor_watch reading(ends[0]);
    descriptor_watch writing(ends[1]);

    const auto empty = co_await within(ticks{3}, reading.readable());
    CHECK(empty.error() == errc::timed_out);
    const auto room = co_await writing.writable();
    CHECK(room.has_value());
    REQUIRE(write(ends[1], "xy", 2) == 2);
    for (const char expected : {'x', 'y'}) {
      const auto ready = co_await within(5s, reading.readable());
      char got = 0;
      CHECK(ready.has_value());
      CHECK(read(ends[0], &got, 1) == 1);
      CHECK(got == expected);
    }

    descriptor_watch bad(-1);
    const auto refused = co_await bad.readable();
    CHECK(refused.error() == std::errc::bad_file_descriptor);
  });
}

TEST_CASE("a simulation refuses foreign descriptors") {
  simulate([]() -> task<> {
    descriptor_watch input(STDIN_FILENO);
    const auto refused = co_await input.readable();
    CHECK(refused.error() == std::errc::operation_not_supported);
  });
}

TEST_CASE("a million sleepers due on one tick leave turns for the sockets") {
  simulate([]() -> task<> {
    auto ends = co_await stream_pair();
    task_group sleepers;
    const std::size_t count = sanitized() ? 100'000 : 1'000'000;
    for (std::size_t index = 0; index < count; ++index) sleepers.spawn([]() -> task<> { co_await sleep_ticks(5); }());
    co_await sleep_ticks(5);
    ends.client.send("ping");
    co_await ends.server.read_some();
    CHECK(sleepers.size() > count / 2);
  });
}

TEST_CASE("with tick-paced input a burst arrives whole, in a few turns a tick") {
  on_real_drivers(
      []() -> task<> {
        auto ends = co_await stream_pair();
        const std::string burst = pattern(4 << 20);
        ends.client.send(burst);
        const auto arrived = co_await within(20s, ends.server.read_exactly(burst.size()));
        CHECK((text(arrived) == burst));

        const loop_statistics before = statistics();
        co_await sleep_ticks(20);
        CHECK(statistics().turns - before.turns <= 3 * (statistics().ticks - before.ticks) + 3);
      },
      {.tick_paced_input = true});
}
