// `waits`: entities that each wait 1 to `longest_delay` ticks in a loop. The variant says in which way.

#include <array>
#include <deque>

#include "library/contender.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace bench {
namespace {

task<> by_duration(std::chrono::milliseconds short_by) {
  for (int delay = first_delay();; delay = next_delay(), ++work_done) co_await sleep_for(whole_ticks(delay) - short_by);
}

task<> on_clock(game_clock& clock) {
  for (int delay = first_delay();; delay = next_delay(), ++work_done) co_await clock.sleep_ticks(delay);
}

/// Periods are drawn in proportion to their length, so that the entities wake as often as those of the other ways.
/// The first sleep spreads them over their periods.
task<> on_ticker() {
  const int period = std::max(next_delay(), next_delay());
  co_await sleep_ticks(1 + random_below(static_cast<std::uint32_t>(period)));
  for (ticker frames(ticks{period});;) {
    ++work_done;
    co_await frames.next();
  }
}

task<> timing_out() {
  event alerted;
  for (int delay = first_delay();; delay = next_delay(), ++work_done) co_await within(ticks{delay}, alerted.wait());
}

task<> racing() {
  event alerted;
  for (int delay = first_delay();; delay = next_delay(), ++work_done) co_await race(alerted.wait(), sleep_ticks(delay));
}

task<> descend(int calls, int delay) {
  if (calls == 1) {
    co_await sleep_ticks(delay);
  } else {
    co_await descend(calls - 1, delay);
  }
}

task<> cast(int delay) { co_await sleep_ticks(delay); }
task<> fight(int delay) { co_await cast(delay); }

task<> nested() {
  for (int delay = first_delay();; delay = next_delay(), ++work_done) co_await fight(delay);
}

task<> deeply_nested() {
  for (int delay = first_delay();; delay = next_delay(), ++work_done) co_await descend(5, delay);
}

/// Each wake touches all of its state.
template <std::size_t Words>
task<> with_state() {
  std::array<std::uint64_t, Words> state{};
  for (int delay = first_delay();; delay = next_delay()) {
    co_await sleep_ticks(delay);
    for (std::uint64_t& word : state) word += dice;
    work_done += state[dice % Words] != 1 ? 1 : 0;
  }
}

task<> short_lived(int delay) {
  co_await sleep_ticks(delay);
  ++work_done;
  spawn(short_lived(next_delay()));
}

struct world {
  std::deque<game_clock> clocks;
  std::deque<timer> timers;
  task_group entities;

  void on_clocks(std::size_t index, std::size_t each, double scale = 1) {
    if (index % each == 0) clocks.emplace_back().set_scale(scale);
    entities.spawn(on_clock(clocks.back()));
  }
};

using way = void (*)(world&, std::size_t index);

const std::map<std::string, way> ways{
    {"bare", [](world& all, std::size_t) { all.entities.spawn(sleeper()); }},
    {"duration", [](world& all, std::size_t) { all.entities.spawn(by_duration(0ms)); }},
    {"odd-duration", [](world& all, std::size_t) { all.entities.spawn(by_duration(3ms)); }},
    {"clock-300", [](world& all, std::size_t index) { all.on_clocks(index, 300); }},
    {"clock-12", [](world& all, std::size_t index) { all.on_clocks(index, 12); }},
    {"clock-scaled", [](world& all, std::size_t index) { all.on_clocks(index, 300, 1.5); }},
    {"timer",
     [](world& all, std::size_t) {
       timer& own = all.timers.emplace_back();
       own.start(ticks{first_delay()}, [&own] { ++work_done, own.restart(ticks{next_delay()}); });
     }},
    {"ticker", [](world& all, std::size_t) { all.entities.spawn(on_ticker()); }},
    {"within", [](world& all, std::size_t) { all.entities.spawn(timing_out()); }},
    {"nested", [](world& all, std::size_t) { all.entities.spawn(nested()); }},
    {"race", [](world& all, std::size_t) { all.entities.spawn(racing()); }},
    {"deep", [](world& all, std::size_t) { all.entities.spawn(deeply_nested()); }},
    {"mixed",
     [](world& all, std::size_t index) {
       all.entities.spawn(index % 3 == 0 ? with_state<2>() : index % 3 == 1 ? with_state<12>() : with_state<36>());
     }},
    {"short-lived", [](world&, std::size_t) { spawn(short_lived(first_delay())); }},
};

task<> waits() {
  world all;
  const way add = ways.at(given.variant);
  for (std::size_t index = 0; index < given.count(); ++index) add(all, index);
  co_await measure(expected_wakes());
}

/// The worst tick among sleepers on room clocks. On each tick one room pauses, resumes or changes speed.
task<> clock_tick_costs() {
  world all;
  for (std::size_t index = 0; index < given.count(); ++index) all.on_clocks(index, 300);
  const auto meddle = [&all] {
    game_clock& clock = all.clocks[random_below(static_cast<std::uint32_t>(all.clocks.size()))];
    if (clock.paused()) return clock.resume();
    if (clock.scale() != 1) return clock.set_scale(1);
    const std::uint32_t change = random_below(3);
    change == 0 ? clock.pause() : clock.set_scale(change == 1 ? 0.5 : 2);
  };
  timer meddler;
  if (given.variant == "changing") meddler.start_repeating(ticks{1}, meddle);
  co_await time_each_tick();
}

template <std::size_t Bytes>
task<> holding() {
  std::array<char, Bytes> state{};
  co_await sleep_ticks(timing_wheel::never);
  work_done += state[dice % Bytes] != 0 ? 1 : 0;
}

/// Spawns `given.size` MiB of state, and then ends all but one frame in `keep_every`, in a random order.
template <std::size_t Bytes>
task<> wave(task_group& survivors, std::size_t keep_every) {
  std::array<task_group, 64> doomed;
  for (std::size_t index = 1; index * Bytes <= given.count() << 20; ++index) {
    (index % keep_every == 0 ? survivors : doomed[random_below(doomed.size())]).spawn(holding<Bytes>());
  }
  for (task_group& group : doomed) {
    co_await sleep_ticks(1);
    co_await group.cancel();
  }
}

/// The growth of resident memory, 10 s after the last wave.
task<> memory() {
  constexpr std::size_t none = SIZE_MAX;
  const double before = resident_bytes();
  task_group survivors;
  if (given.variant == "waves") {
    co_await wave<200>(survivors, none);
    co_await wave<500>(survivors, none);
    co_await wave<1500>(survivors, none);
  }
  co_await wave<900>(survivors, given.variant == "spike" ? none : given.variant == "scattered" ? 1000 : 1);
  if (given.variant != "fresh") co_await sleep_for(10s);
  report("resident_mib", (resident_bytes() - before) / (1 << 20));
}

const std::array workloads{
    workload("memory", on_loop<memory>),
    workload("waits", on_loop<waits>),
    workload("worst_clock_tick", [] { simulation{}.run(clock_tick_costs()); }),
};

}  // namespace
}  // namespace bench
