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
    say("core {}: at most {:.1f} ms of CPU between two ticks, and {} MiB of buffers", cotick::core_index(),
        longest_gap_.count(), most_bytes_ >> 20);
  }

 private:
  void measure() {
    if (cotick::stopping()) return;
    const cotick::loop_statistics present = cotick::statistics();
    const auto previous = std::exchange(busy_, present.busy);
    if (++ticks_seen_ > ticks_to_start) longest_gap_ = std::max<decltype(longest_gap_)>(longest_gap_, busy_ - previous);
    most_bytes_ = std::max(most_bytes_, present.buffer_bytes);
  }

  static constexpr int ticks_to_start = 10;  // In which the creatures are spawned.

  cotick::timer each_tick_;
  int ticks_seen_ = 0;
  std::chrono::nanoseconds busy_{};
  std::chrono::duration<double, std::milli> longest_gap_{};
  std::size_t most_bytes_ = 0;
};

}  // namespace arena
