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

/// The duration that, begun in mid-tick, ends `count` ticks on; or one later, if that would be no time at all.
inline std::chrono::milliseconds whole_ticks(int count) {
  return std::chrono::milliseconds{10} * std::max(count - 1, 1);
}

/// Times every tick of whatever else runs. It takes virtual time, because 17,000 real ticks take three minutes; the
/// loop and the wheel are the real ones.
inline cotick::task<> time_each_tick() {
  std::vector<double> costs_us;
  costs_us.reserve(worst_tick_length);
  co_await cotick::sleep_ticks(1);
  for (auto last = thread_cpu_time(); cotick::now() < worst_tick_length;) {
    co_await cotick::sleep_ticks(1);
    const auto previous = std::exchange(last, thread_cpu_time());
    costs_us.push_back(static_cast<double>((last - previous).count()) / 1e3);
  }
  report_quantiles("tick_us", std::move(costs_us));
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
