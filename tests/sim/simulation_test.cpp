#include "support.hpp"

namespace {

task<std::int64_t> round_trip_ticks(simulation* partitioned = nullptr) {
  auto ends = co_await stream_pair();
  const std::int64_t start = now();
  if (partitioned != nullptr) partitioned->partition_for(3s);
  ends.client.send("ping");
  co_await ends.server.read_exactly(4);
  ends.server.send("pong");
  co_await ends.client.read_exactly(4);
  co_return now() - start;
}

task<std::string> order_of_ready_tasks() {
  std::string order;
  task_group group;
  for (char name = 'a'; name <= 'z'; ++name) group.spawn([&, name]() -> task<> { co_return order.push_back(name); });
  co_await group.join();
  co_return order;
}

task<> waits_in_vain() {
  event never_set;
  co_await never_set.wait();
}

}  // namespace

TEST_CASE("the virtual network takes no time unless asked to") {
  CHECK(simulation(1).run(round_trip_ticks()) == 0);
  CHECK(simulation(1, {.latency = 30ms}).run(round_trip_ticks()) == 6);
  simulation world;
  CHECK(world.run(round_trip_ticks(&world)) == 300);
}

TEST_CASE("one seed gives one run, and another seed another") {
  const auto trace_of = [](std::uint64_t seed) {
    simulation world(seed, {.jitter = 500ms, .short_io = 0.5});
    world.run(round_trip_ticks());
    return world.trace();
  };
  CHECK(trace_of(1) == trace_of(1));
  CHECK(trace_of(1) != trace_of(2));
}

TEST_CASE("ready tasks are shuffled only when asked") {
  CHECK(std::ranges::is_sorted(simulation(1).run(order_of_ready_tasks())));
  const std::string shuffled = simulation(1, {.shuffle = true}).run(order_of_ready_tasks());
  CHECK(!std::ranges::is_sorted(shuffled));
  CHECK(shuffled == simulation(1, {.shuffle = true}).run(order_of_ready_tasks()));
}

TEST_CASE("a reset reaches both ends") {
  simulation world;
  const scenario broken = [&]() -> task<> {
    auto ends = co_await stream_pair();
    world.reset_connections();
    const auto outcome = co_await all(ends.client.read_some(), ends.server.read_some());
    CHECK(std::get<0>(outcome).error() == std::errc::connection_reset);
    CHECK(std::get<1>(outcome).error() == std::errc::connection_reset);
  };
  world.run(broken());
}

TEST_CASE("one connection can be cut off while the others go on") {
  simulation world;
  const scenario one_link_dies = [&]() -> task<> {
    auto unlucky = co_await stream_pair();
    world.partition_for(2s, unlucky.client.local_address());
    unlucky.server.send("late");
    const std::int64_t others = co_await round_trip_ticks();
    co_await unlucky.client.read_some();
    CHECK(others == 0);
    CHECK(now() == 200);
  };
  world.run(one_link_dies());
}

TEST_CASE("a run that is stuck beside a ticker ends at the time limit") {
  const scenario stuck = []() -> task<> {
    timer beat;
    beat.start_repeating(1s, [] {});
    const auto open_sockets = co_await stream_pair();
    co_await waits_in_vain();
  };
  simulation world;
  world.time_limit = 1min;
  stderr_of(
      [&] { CHECK_THROWS_WITH_AS(world.run(stuck()), doctest::Contains("the time limit has passed"), deadlock); });
}

TEST_CASE("a stall makes the loop oversleep") {
  const auto woke_on = []() -> task<std::int64_t> {
    co_await sleep_ticks(1);
    co_return now();
  };
  CHECK(simulation(1, {.stall = 1, .stall_length = 200ms}).run(woke_on()) == 21);
}

TEST_CASE("a deadlock is reported with the seed and the waiting tasks") {
  const std::string printed = stderr_of([] {
    CHECK_THROWS_WITH_AS(simulation(77).run(waits_in_vain()), doctest::Contains("seed 77"), deadlock);
    CHECK_THROWS_WITH(simulation(77).run(waits_in_vain()), doctest::Contains("waits_in_vain"));
    CHECK_THROWS_AS(simulation(78).run(forever()), deadlock);
  });
  CHECK(contains(printed, "(simulation seed 78)"));
}

TEST_CASE("an exception from a spawned task or a callback fails the run, unless there is an error hook") {
  for (const bool from_timer : {false, true}) {
    const auto main = [from_timer](bool hooked) -> task<> {
      if (hooked) set_error_hook([](const std::exception_ptr&) {});
      timer alarm;
      if (from_timer) alarm.start(ticks{1}, [] { throw std::out_of_range("boom"); });
      if (!from_timer)
        spawn([]() -> task<> {
          co_await yield();
          throw std::out_of_range("boom");
        });
      co_await sleep_ticks(hooked ? 5 : timing_wheel::never);
    };
    CHECK(contains(stderr_of([&] { CHECK_THROWS_AS(simulation{7}.run(main(false)), std::out_of_range); }), "seed 7"));
    CHECK_NOTHROW(simulation{7}.run(main(true)));
  }
}
