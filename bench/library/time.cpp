#include <array>
#include <atomic>
#include <deque>

#include "library/contender.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace bench {
namespace {

task<> large_sleeper() {
  std::array<std::uint64_t, 240> state{};
  for (int delay = first_delay();; delay = next_delay()) {
    co_await sleep_ticks(delay);
    work_done += ++state[random_below(state.size())] != 0 ? 1 : 0;
  }
}

task<> sleepers() {
  const double before = resident_bytes();
  for (int index = 0; index < given.size; ++index) spawn(given.variant == "large" ? large_sleeper() : sleeper());
  co_await measure(expected_wakes());
  report("bytes_each", (resident_bytes() - before) / given.size);
}

task<> tick_costs() {
  for (int index = 0; index < given.size; ++index) spawn(sleeper());
  co_await time_each_tick();
}

task<> virtual_sleepers() {
  for (int index = 0; index < given.size; ++index) spawn(sleeper());
  for (phases run; run.more();) co_await sleep_ticks(1000);
}

/// Reports the longest that a socket had to wait while every sleeper came due on one tick.
task<> stampede() {
  udp_socket socket = udp_socket::bind(address::loopback()).value();
  task_group herd;
  const std::int64_t tick = now() + 100;
  for (int index = 0; index < given.size; ++index) {
    herd.spawn([](std::int64_t due) -> task<> { co_await sleep_until(due); }(tick));
  }
  co_await sleep_until(tick - 1);
  std::chrono::nanoseconds longest{};
  while (!herd.empty()) {
    const auto sent = monotonic_now();
    socket.send_to("ping", socket.local_address());
    co_await socket.receive_from();
    longest = std::max(longest, monotonic_now() - sent);
  }
  report("round_trip_us_max", static_cast<double>(longest.count()) / 1e3);
}

task<> restart() {
  const delay idle = given.variant == "duration" ? delay(30s) : delay(ticks{3000});
  std::vector<timer> timers(given.count());
  for (timer& each : timers) each.start(idle, [] {});
  for (phases run; run.more(); work_done += 1000) {
    for (int step = 0; step < 1000; ++step) timers[random_below(static_cast<std::uint32_t>(given.size))].restart(idle);
    co_await yield();
  }
}

task<> repeating_timers() {
  std::vector<timer> timers(given.count());
  for (timer& each : timers) each.start_repeating(ticks{next_delay()}, [] { ++work_done; });
  co_await measure();
}

task<> tickers() {
  const auto count_frames = []() -> task<> {
    for (ticker frames(50ms);; ++work_done) co_await frames.next();
  };
  for (int index = 0; index < given.size; ++index) spawn(count_frames());
  co_await measure();
}

task<> game_clocks() {
  constexpr std::size_t sleepers_per_clock = 100;
  std::deque<game_clock> clocks(1 + given.count() / sleepers_per_clock);
  const auto sleep_on = [](game_clock& clock) -> task<> {
    for (int delay = first_delay();; delay = next_delay(), ++work_done) co_await clock.sleep_ticks(delay);
  };
  task_group group;
  for (std::size_t index = 0; index < given.count(); ++index) group.spawn(sleep_on(clocks[index / sleepers_per_clock]));
  co_await measure(expected_wakes());
}

void sleepers_on_cores() {
  std::atomic<std::uint64_t> wakes = 0;
  const auto main = [&]() -> task<> {
    for (int index = 0; index < given.size; ++index) spawn(sleeper());
    co_await sleep_for(given.warm_up());
    const std::uint64_t before = work_done;
    const auto began = monotonic_now();
    co_await sleep_for(given.window());
    wakes += (work_done - before) * 1000 / static_cast<std::uint64_t>((monotonic_now() - began) / 1ms);
  };
  // A tick of 1 ms asks for more wakes than a core can do, so the figure is its capacity.
  run_on_cores(main, {.count = std::stoul(given.variant), .loop = {.tick = 1ms, .slow_task_threshold = 0s}});
  report("wall_ns", 1e9 / static_cast<double>(wakes));
}

const std::array workloads{
    workload("sleepers", on_loop<sleepers>),
    workload("worst_tick", [] { simulation{}.run(tick_costs()); }),
    workload("long_delays", [] { simulation{}.run(virtual_sleepers()); }),
    workload("stampede", on_loop<stampede>),
    workload("restart", on_loop<restart>),
    workload("repeating_timers", on_loop<repeating_timers>),
    workload("tickers", on_loop<tickers>),
    workload("game_clocks", on_loop<game_clocks>),
    workload("cores", sleepers_on_cores),
};

}  // namespace
}  // namespace bench
