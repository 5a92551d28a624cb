#include <cotick/loop/tick_clock.hpp>

#include <fmt/format.h>

#include <cotick/base/log.hpp>
#include <cotick/task/dump.hpp>

namespace cotick::detail {

void slow_step_watch::judge_slowly(const task_origin* origin) {
  constexpr std::chrono::seconds warning_interval{5};
  const std::chrono::nanoseconds began = std::exchange(seen_, clock_.coarse_time());
  // While the driver is quiet the clock is not read, so the step may have begun as late as the next tick.
  const std::chrono::nanoseconds held = seen_ - clock_.start_of(clock_.tick_at(began) + 1);
  if (threshold_.count() == 0 || held < threshold_) return;
  ++slow_steps_;
  if (seen_ < next_warning_) return;
  next_warning_ = seen_ + warning_interval;
  log(log_level::warning,
      fmt::format("{} held the loop for at least {} ms; move blocking work to offload, or split it with yield",
                  describe(origin), std::chrono::duration_cast<std::chrono::milliseconds>(held).count()));
}

}  // namespace cotick::detail
