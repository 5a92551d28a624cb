// One turn of the loop. Starting it is in loop.cpp, and ending it in shutdown.cpp.

#include <fmt/format.h>

#include <algorithm>

#include <cotick/loop/loop.hpp>
#include <cotick/task/dump.hpp>

namespace cotick::detail {
namespace {

/// A phase of the turn ends after this many steps, or when the coarse clock moves, whichever is first.
constexpr std::size_t most_follow_up_steps = 1024;
constexpr std::size_t most_expiries = 16384;

/// So that an ordinary tick is never split just because the coarse clock happened to move.
constexpr std::size_t least_expiries = 64;

/// A batch of input this large is still in the cache when its handlers run.
constexpr std::uint64_t input_batch_bytes = std::uint64_t{256} << 10;
constexpr int most_polls = 2048;

/// For this many wakes, one more system call costs less than a reading of the clock for each.
constexpr std::size_t quiet_run = 256;

constexpr std::chrono::seconds warning_interval{5};

}  // namespace

void loop::turn() {
  ++counters.turns;
  last_origin_ = nullptr;
  flush_outboxes();
  poll();
  end_callback();  // Both of those call the user's framings and filters.
  while (!next_turn_.empty()) ready_.push(next_turn_.pop());
  run_ready();
  run_expired();
  run_ready();
}

void loop::flush_outboxes() {
  // A driver that sends at once also completes at once, which can make the next flush due.
  do {
    while (!flushes_.empty()) static_cast<callback_job&>(flushes_.pop()).run();
    driver_->submit();
  } while (!flushes_.empty());
}

/// Waits for I/O or the next tick, and moves the horizon.
void loop::poll() {
  const std::int64_t before = now();
  if (options_.tick_paced_input) nap_through_input();
  const wait_plan plan = plan_wait();
  const bool input_left = take_input(plan);
  if (work_source_ != nullptr) work_source_->collect();

  const nanoseconds time = driver_->clock();
  now_ = std::max(now_, tick_at(time));
  coarse_time_ = driver_->coarse_clock();
  step_began_.reset();

  // After a stall the poll may predate input that arrived in it. That input goes first, so poll once more.
  const std::int64_t expected = plan.wake_at ? tick_at(*plan.wake_at) : now_;
  const std::int64_t horizon = now_ > expected ? before : now_;
  if (plan.wake_at && horizon > horizon_) {
    counters.ticks += static_cast<std::uint64_t>(horizon - horizon_);
    counters.tick_lateness.record(time - start_of(before > horizon_ ? horizon_ + 1 : horizon));
  }
  stay_awake_ = input_left;
  horizon_ = horizon;
}

/// Returns whether it left input for the next turn. After a stall it leaves none, since that input goes first.
bool loop::take_input(const wait_plan& plan) {
  // Draining a flood makes the turn late by itself. Taken for another stall, that would never end.
  const bool may_drain = !std::exchange(drained_, false);
  const std::uint64_t enough = counters.bytes_received + input_batch_bytes;
  bool more = driver_->poll(plan);
  for (int round = 0; more && round < most_polls; ++round) {
    if (counters.bytes_received >= enough) {
      drained_ = may_drain && tick_at(driver_->clock()) > horizon_ + 1;
      if (!drained_) break;
    }
    more = driver_->poll({});
  }
  return more;
}

bool loop::has_work() const noexcept {
  return stay_awake_ || !ready_.empty() || !next_turn_.empty() || (now_ > horizon_ && !wheel_.empty());
}

wait_plan loop::plan_wait() {
  wait_plan plan{.may_block = !has_work() && (work_source_ == nullptr || work_source_->prepare_to_block()),
                 .wake_at = {}};
  if (wheel_.empty()) return plan;
  if (!driver_->is_simulated()) {
    plan.wake_at = start_of(now_ + 1);
  } else if (const std::int64_t next = std::max(wheel_.next_event(), now_ + 1); next < tick_at(nanoseconds::max())) {
    plan.wake_at = start_of(next);
  }
  return plan;
}

/// Sleeps until just long enough before the tick to take the batch of input, judging by the last batch. Having taken
/// it, sleeps on to the tick.
void loop::nap_through_input() {
  if (has_work() || driver_->is_simulated()) return;
  if (nap_ended_) {
    const nanoseconds batch_time = driver_->clock() - *nap_ended_;
    nap_ended_.reset();
    input_lead_ = std::min(std::max(batch_time * 5 / 4, input_lead_ * 7 / 8), options_.tick / 2);
  }
  if (std::exchange(napped_in_tick_, now_) == now_) return driver_->nap_until(start_of(now_ + 1));
  driver_->nap_until(start_of(now_ + 1) - input_lead_);
  nap_ended_ = driver_->clock();
}

/// Runs all that is ready, then as much as the budget allows of what that made ready.
void loop::run_ready() {
  slice_over_ = false;
  std::size_t follow_ups = 0;
  for (int generation = 0; !ready_.empty(); ++generation) {
    if (generation > 1 && (slice_over_ || follow_ups >= most_follow_up_steps)) return;
    if (generation > 0) follow_ups += ready_.size();
    if (reorders_) driver_->reorder(ready_);
    for (std::size_t left = ready_.size(); left > 0 && !ready_.empty(); --left) step(static_cast<job&>(ready_.pop()));
  }
}

void loop::run_expired() {
  slice_over_ = false;
  expiry_cut_short_ = false;
  std::size_t fired = 0;
  while (wheel_node* const due = wheel_.pop_due(horizon_)) {
    if (fired % quiet_run == 0 && !driver_->is_quiet() && wheel_.due_count() >= quiet_run) [[unlikely]]
      driver_->try_to_be_quiet(start_of(now_ + 1));
    ++counters.wakes;
    step(static_cast<job&>(*due));
    ++fired;
    if (fired == most_expiries || (slice_over_ && fired >= least_expiries)) [[unlikely]] {
      stay_awake_ = expiry_cut_short_ = true;  // Sockets get a turn, then the rest follows.
      return;
    }
  }
}

inline void loop::step(job& next) {
  if (next.is_task) [[likely]] {
    resume(static_cast<task_base&>(next));
  } else {
    last_origin_ = nullptr;
    static_cast<callback_job&>(next).run();
    end_callback();
  }
  if (driver_->is_quiet()) [[likely]]
    return;
  // One look at the clock a step serves `now`, the budgets and the warning. Going to sleep has already taken it.
  if (!std::exchange(clock_just_read_, false)) now();
  if (step_began_) [[unlikely]] {
    judge_step(*step_began_);
    step_began_.reset();
  }
}

void loop::sleep_ticks_slowly(task_base& sleeper, std::int64_t count) {
  sleep_until(sleeper, ticks_after(now(), count));
}

void loop::note_coarse_clock(nanoseconds reading) noexcept {
  if (!step_began_) step_began_ = coarse_time_;
  coarse_time_ = reading;
  now_ = std::max(now_, tick_at(reading));
  slice_over_ = true;
}

void loop::judge_step(nanoseconds began) {
  // While the driver is quiet the clock is not read, so the step may have begun as late as the next tick.
  const nanoseconds held = coarse_time_ - start_of(tick_at(began) + 1);
  if (options_.slow_task_threshold == nanoseconds{0} || held < options_.slow_task_threshold) return;
  ++counters.slow_tasks;
  if (last_warning_ && coarse_time_ - *last_warning_ < warning_interval) return;
  last_warning_ = coarse_time_;
  log(log_level::warning,
      fmt::format("{} held the loop for at least {} ms; move blocking work to offload, or split it with yield",
                  describe(last_origin_), std::chrono::duration_cast<std::chrono::milliseconds>(held).count()));
}

}  // namespace cotick::detail
