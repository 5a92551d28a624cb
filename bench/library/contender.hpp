#pragma once

#include <cotick/cotick.hpp>

#include "common/measure.hpp"

namespace bench {

/// The variant `epoll` picks that driver. Anything else is io_uring, and fails where that is denied.
inline cotick::loop_options options() {
  return {.driver = given.variant == "epoll" ? cotick::driver_kind::epoll : cotick::driver_kind::io_uring,
          .tick_paced_input = given.paced != 0,
          .slow_task_threshold = std::chrono::seconds{10}};
}

template <cotick::task<> (*Main)()>
void on_loop() {
  cotick::run(Main(), options());
}

inline cotick::task<> sleeper() {
  for (int delay = first_delay();; delay = next_delay()) {
    co_await cotick::sleep_ticks(delay);
    ++work_done;
  }
}

/// Meters whatever else runs on the loop.
inline cotick::task<> measure(double expected_per_second = 0) {
  co_await cotick::yield();
  co_await cotick::sleep_for(given.warm_up());
  const meter window;
  co_await cotick::sleep_for(given.window());
  window.finish(expected_per_second);
}

}  // namespace bench
