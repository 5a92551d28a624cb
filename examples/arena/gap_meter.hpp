#pragma once

#include <algorithm>
#include <chrono>

#include "common/endpoint.hpp"

namespace arena {

/// A core-local that prints the worst that peers did to its loop. It counts CPU time, so other processes do not show.
class gap_meter {
 public:
  gap_meter() {
    each_tick_.start_repeating(cotick::ticks{1}, [this] { measure(); });
  }
  gap_meter(const gap_meter&) = delete;
  ~gap_meter() {
    say("core {}: at most {:.1f} ms of CPU between two ticks, {:.1f} ms after a stall, and {} MiB of buffers",
        cotick::core_index(), longest_gap_.count(), longest_recovery_.count(), most_bytes_ >> 20);
  }

 private:
  using milliseconds = std::chrono::duration<double, std::milli>;

  static constexpr int ticks_to_start = 10;  // In which the creatures are spawned.
  static constexpr milliseconds shortest_stall{40};

  void measure() {
    const cotick::loop_statistics present = cotick::statistics();
    const milliseconds gap = present.busy - std::exchange(busy_, present.busy);
    const milliseconds passed = present.uptime - std::exchange(uptime_, present.uptime);
    most_bytes_ = std::max(most_bytes_, present.buffer_bytes);
    if (++ticks_seen_ <= ticks_to_start || cotick::stopping()) return;

    // A loop that was kept off its CPU takes all the input of that time before the tick, and all overdue ticks after
    // it.
    const bool was_stalled = passed - gap >= shortest_stall;
    milliseconds& longest = std::exchange(was_stalled_, was_stalled) || was_stalled ? longest_recovery_ : longest_gap_;
    longest = std::max(longest, gap);
  }

  cotick::timer each_tick_;
  int ticks_seen_ = 0;
  bool was_stalled_ = false;
  std::chrono::nanoseconds busy_{};
  std::chrono::nanoseconds uptime_{};
  milliseconds longest_gap_{};
  milliseconds longest_recovery_{};
  std::size_t most_bytes_ = 0;
};

}  // namespace arena
