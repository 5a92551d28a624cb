#include <cmath>
#include <deque>
#include <map>
#include <random>

#include "support.hpp"

namespace {

/// Drives one game clock at random, and checks each alarm against a plain count of the clock's time. Scales are whole
/// quarters, so that the count is exact.
class clock_model {
 public:
  explicit clock_model(std::uint64_t seed) : dice_(seed) {
    while (timers_.size() < slots) timers_.emplace_back(clock_);
  }

  task<int> run() {
    const std::uint64_t calm = 2 + draw(40);
    for (int round = 0; round < 400; ++round) {
      for (std::uint64_t count = draw(4); count > 0; --count) arm(draw(slots));
      if (draw(3) == 0) disarm(draw(slots));
      if (draw(calm) == 0) change_speed();
      if (draw(60) == 0) stall();
      co_await sleep_ticks(1);
      co_await yield();  // The alarms of this tick have all rung after these.
      co_await yield();
      REQUIRE(clock_.now() == model_now());
      if (speed_ != 0) REQUIRE((expected_.empty() || expected_.begin()->first.first > model_now()));
    }
    co_return rung_;
  }

 private:
  static constexpr std::size_t slots = 60;
  using key = std::pair<std::int64_t, int>;  // The tick, and the order armed.

  std::uint64_t draw(std::uint64_t bound) { return dice_() % bound; }
  std::int64_t model_quarters() const { return base_quarters_ + (now() - base_tick_) * speed_; }
  std::int64_t model_now() const { return model_quarters() / 4; }

  void change_speed() {
    base_quarters_ = model_quarters();
    base_tick_ = now();
    if (draw(2) == 0) {
      clock_.paused() ? clock_.resume() : clock_.pause();
    } else {
      clock_.set_scale(std::array{0.0, 0.25, 0.5, 1.0, 1.0, 1.0, 1.5, 2.0, 7.0}[draw(9)]);
    }
    speed_ = clock_.paused() ? 0 : static_cast<std::int64_t>(clock_.scale() * 4);
  }

  void stall() {
    hold_the_loop(10ms * draw(30));
    stalled_until_ = now() + 1;
  }

  void disarm(std::size_t slot) {
    timers_[slot].cancel();
    sleepers_[slot].cancel_soon();
    std::erase_if(expected_, [slot](const auto& entry) { return entry.second == slot; });
  }

  void arm(std::size_t slot) {
    disarm(slot);
    if (slot % 2 == 0) return start_timer(slot);
    sleepers_[slot].spawn([this, slot]() -> task<> {
      do {
        const ticks length = expect(slot);
        if (draw(2) == 0) {
          co_await clock_.sleep_for(length);
        } else {
          co_await race(never_.wait(), clock_.sleep_for(length));
        }
        rang(slot);
      } while (draw(4) != 0);
    });
  }

  void start_timer(std::size_t slot) {
    timers_[slot].start(expect(slot), [this, slot] {
      rang(slot);
      if (draw(2) == 0) start_timer(slot);
      if (draw(8) == 0) disarm(draw(slots));
    });
  }

  ticks expect(std::size_t slot) {
    const ticks length{1 + static_cast<std::int64_t>(draw(draw(8) == 0 ? 600 : 12))};
    expected_.emplace(key{clock_.now() + length, ++armed_}, slot);
    return length;
  }

  void rang(std::size_t slot) {
    ++rung_;
    REQUIRE(speed_ != 0);
    REQUIRE(!expected_.empty());
    REQUIRE(expected_.begin()->second == slot);
    const std::int64_t due = expected_.begin()->first.first;
    REQUIRE(due <= model_now());
    if (now() > stalled_until_) REQUIRE(clock_.now() == due);
    expected_.erase(expected_.begin());
  }

  std::mt19937_64 dice_;
  std::int64_t base_quarters_ = 0;
  std::int64_t base_tick_ = now();
  std::int64_t speed_ = 4;
  std::int64_t stalled_until_ = 0;
  std::map<key, std::size_t> expected_;
  int armed_ = 0;
  int rung_ = 0;

  event never_;
  game_clock clock_;
  std::deque<timer> timers_;
  std::array<task_group, slots> sleepers_;
};

}  // namespace

TEST_CASE("under random pauses, scales, stalls and cancels, a clock rings each alarm on its tick and in its order") {
  int rung = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    simulate(
        [&]() -> task<> {
          co_await sleep_ticks(static_cast<std::int64_t>(seed));
          clock_model model(seed);
          rung += co_await model.run();
        },
        {.slow_task_threshold = 0s});
  }
  CHECK(rung > 50'000);
}

TEST_CASE("alarms that change their own clock's speed still ring on their ticks, in the order armed") {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    simulate([seed]() -> task<> {
      std::mt19937_64 dice(seed);
      game_clock clock;
      timer resumer;
      std::pair<std::int64_t, int> last_rung;
      int armed = 0;
      task_group sleepers;
      const auto live = [&]() -> task<> {
        for (int round = 0; round < 20; ++round) {
          const std::pair own{clock.now() + 1 + static_cast<std::int64_t>(dice() % 40), ++armed};
          co_await clock.sleep_until(own.first);
          REQUIRE(clock.now() == own.first);
          REQUIRE(std::exchange(last_rung, own) < own);
          if (dice() % 20 == 0) clock.set_scale(std::array{0.1, 0.3, 1.0, 1.0, 1.1, 3.0, 20.0}[dice() % 7]);
          if (dice() % 100 != 0) continue;
          clock.pause();
          resumer.start(ticks{static_cast<std::int64_t>(dice() % 9)}, [&] { clock.resume(); });
        }
      };
      for (std::uint64_t count = 1 + dice() % 80; count > 0; --count) sleepers.spawn(live);
      co_await sleepers.join();
    });
  }
}

TEST_CASE("a clock that is controlled by its own alarms loses no time, and never goes back") {
  for (const double scale : {0.7, 1.0, 10.0}) {
    CAPTURE(scale);
    simulate([scale]() -> task<> {
      game_clock clock;
      clock.set_scale(scale);
      timer meddler(clock);
      meddler.start_repeating(ticks{1}, [&] {
        clock.pause();
        clock.resume();
      });
      while (now() < 100) {
        const std::int64_t before = clock.now();
        co_await sleep_ticks(1);
        REQUIRE(clock.now() >= before);
      }
      CHECK(clock.now() == std::lround(100 * scale));
    });
  }
}

TEST_CASE("a fast clock shows each sleeper its own tick, also if its speed is changed just before they wake") {
  simulate([]() -> task<> {
    game_clock clock;
    clock.set_scale(10);
    timer outsider;
    outsider.start(ticks{1}, [&] { clock.set_scale(5); });
    for (int step = 1; step <= 10; ++step) {
      co_await clock.sleep_ticks(3);
      REQUIRE(clock.now() == 3 * step);
    }
    CHECK(now() == 5);
  });
}

TEST_CASE("on a fast clock, an event that a timer sets beats a later deadline in the same tick of the loop") {
  for (const std::int64_t set_on : {1, 2, 4}) {
    simulate([set_on]() -> task<> {
      game_clock clock;
      clock.set_scale(10);
      event done;
      timer setter(clock);
      setter.start(ticks{set_on}, [&] { done.set(); });
      const auto winner = co_await race(clock.sleep_ticks(5), done.wait());
      CHECK(winner.index() == 1);
    });
  }
}

TEST_CASE("restarting a timer whose clock has been destroyed stops the program, and says so") {
  check_stops_with("after its game_clock had been destroyed", [] {
    simulate([]() -> task<> {
      auto clock = std::make_unique<game_clock>();
      timer orphan(*clock);
      orphan.start(1s, [] {});
      clock.reset();
      orphan.restart(1s);
      co_return;
    });
  });
}
