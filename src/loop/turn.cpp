// One turn of the loop. Starting it is in loop.cpp, and ending it in shutdown.cpp.

#include <algorithm>

#include <cotick/loop/loop.hpp>

namespace cotick::detail {
namespace {

using namespace std::chrono_literals;

/// The budgets of the phases. See `phase_budget` and `time_budget`.
constexpr auto time_for_output = 2ms;
constexpr auto time_for_input = 2ms;
constexpr auto time_to_hold_a_tick = 2ms;
constexpr auto time_for_last_queues = 1ms;
constexpr std::size_t most_follow_up_steps = 1024;
constexpr std::size_t most_expiries = 16384;

/// io_uring sends in the poll, where no clock can cut it short.
constexpr std::size_t most_flushes = 256;
constexpr std::size_t flush_batch = 32;

/// So that an ordinary tick is never split just because the coarse clock happened to move.
constexpr std::size_t least_expiries = 64;

/// A loop that is this far behind has been stalled, and not merely busy.
constexpr auto shortest_stall = 40ms;

/// A batch of input this large is still in the cache when its handlers run.
constexpr std::uint64_t input_batch_bytes = std::uint64_t{256} << 10;
constexpr std::uint64_t flood_bytes = std::uint64_t{8} << 20;
constexpr int most_polls = 2048;

/// For this many wakes, one more system call costs less than a reading of the clock for each.
constexpr std::size_t quiet_run = 256;

}  // namespace

void loop::turn() {
  ++counters.turns;
  last_origin_ = nullptr;
  flush_outboxes();
  poll();
  end_callback();  // Both of those call the user's framings and filters.
  while (!next_turn_.empty()) ready_.push(next_turn_.pop());
  while (!next_turn_timeouts_.empty()) timeouts_.add_node(next_turn_timeouts_.pop(), 0);
  const bool caught_up = run_ready();
  run_due(wheel_, horizon_);
  if (caught_up) run_ready();
  run_timeouts();
  if (!leftovers_.empty()) run_briefly(leftovers_);
  if (!spare_time_.empty()) run_briefly(spare_time_);
}

/// A driver that sends at once also completes at once, which can make another flush due.
void loop::flush_outboxes() {
  time_budget time(clock_, time_for_output);
  for (std::size_t done = flush_batch;; done += flush_batch) {
    for (std::size_t left = flush_batch; left > 0 && !flushes_.empty(); --left)
      static_cast<callback_job&>(flushes_.pop()).run();
    driver_->submit();
    if (flushes_.empty()) return;
    // After a stall the output may be the input of another task here, which must go before the overdue timers.
    if ((time.is_used_up() || done >= most_flushes) && !is_after_stall(precise_tick())) return;
  }
}

/// Waits for I/O or the next tick, and moves the horizon.
void loop::poll() {
  const std::int64_t before = now();
  if (options_.tick_paced_input) nap_through_input();
  const wait_plan plan = plan_wait();
  const bool input_left = take_input(plan);
  if (work_source_ != nullptr) work_source_->collect();

  const nanoseconds time = clock_.synchronize();
  slow_steps_.restart();

  // After a stall the poll may predate input that arrived in it. That input goes first, so poll once more.
  const std::int64_t expected = plan.wake_at ? clock_.tick_at(*plan.wake_at) : last_tick();
  const std::int64_t horizon = last_tick() > expected ? before : last_tick();
  if (plan.wake_at && horizon > horizon_) {
    counters.ticks += static_cast<std::uint64_t>(horizon - horizon_);
    counters.tick_lateness.record(time - clock_.start_of(before > horizon_ ? horizon_ + 1 : horizon));
  }
  stay_awake_ = input_left;
  horizon_ = horizon;
}

/// Returns whether it left input for the next turn. After a stall that input goes first, so it leaves only a flood.
bool loop::take_input(const wait_plan& plan) {
  // Draining a flood makes the turn late by itself. Taken for another stall, that would never end.
  const bool may_drain = !std::exchange(drained_, false);
  const std::uint64_t bytes_before = counters.bytes_received;
  const auto has_taken = [&](std::uint64_t bytes) { return counters.bytes_received - bytes_before >= bytes; };
  bool more = driver_->poll(plan);
  time_budget time(clock_, time_for_input);
  for (int round = 0; more && round < most_polls; ++round) {
    if (!drained_ && (has_taken(input_batch_bytes) || time.is_used_up())) {
      drained_ = may_drain && is_after_stall(precise_tick());
      if (!drained_) break;
      // A long stall may have piled up honest input. A short one, which a flood can cause, earns that flood little.
      time = time_budget(clock_, (driver_->clock() - clock_.start_of(wheel_.time())) / 4);
    }
    if (drained_ && time.is_used_up() && has_taken(flood_bytes)) break;
    more = driver_->poll({});
  }
  return more;
}

/// Whether `tick` is so far past the timers that have fired that all waiting input must go before the rest of them.
bool loop::is_after_stall(std::int64_t tick) const noexcept {
  return tick - wheel_.time() > 1 + shortest_stall / options_.tick;
}

bool loop::has_work() const noexcept {
  return stay_awake_ || !ready_.empty() || !flushes_.empty() || !next_turn_.empty() || !next_turn_timeouts_.empty() ||
         !leftovers_.empty() || !spare_time_.empty() || (last_tick() > horizon_ && has_timers());
}

/// Gives a little back each tick, and before an idle loop sleeps. Returns whether that loop needs a tick to give more.
bool loop::trim_memory(bool before_sleep) {
  const bool is_new_tick = std::exchange(trimmed_on_, horizon_) != horizon_;
  if (driver_->is_simulated() || !(is_new_tick || before_sleep)) return false;
  block_pool::trim(clock_.coarse_time());
  return before_sleep && block_pool::needs_trimming();
}

wait_plan loop::plan_wait() {
  wait_plan plan{.may_block = !has_work() && (work_source_ == nullptr || work_source_->prepare_to_block()),
                 .wake_at = {}};
  const bool is_idle = !has_timers();
  const bool is_trimming = trim_memory(is_idle && plan.may_block);
  if (is_idle && !is_trimming) return plan;
  if (!driver_->is_simulated()) {
    plan.wake_at = clock_.start_of(last_tick() + 1);
  } else if (const std::int64_t next = std::max(std::min(wheel_.next_event(), timeouts_.next_event()), last_tick() + 1);
             next < clock_.tick_at(nanoseconds::max())) {
    plan.wake_at = clock_.start_of(next);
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
  if (std::exchange(napped_in_tick_, last_tick()) == last_tick())
    return driver_->nap_until(clock_.start_of(last_tick() + 1));
  driver_->nap_until(clock_.start_of(last_tick() + 1) - input_lead_);
  nap_ended_ = driver_->clock();
}

/// Runs all that is ready, then as much as the budget allows of what that made ready. Returns false if it had to stop
/// for a tick that it was holding up.
bool loop::run_ready() {
  const std::int64_t began_on = last_tick();
  phase_budget follow_ups(clock_, 0, most_follow_up_steps);
  time_budget overtime(clock_, time_to_hold_a_tick);
  for (int generation = 0; !ready_.empty(); ++generation) {
    if (generation > 1 && follow_ups.is_used_up()) break;
    if (generation > 0) follow_ups.spend(ready_.size());
    if (reorders_) driver_->reorder(ready_);
    for (std::size_t left = ready_.size(); left > 0 && !ready_.empty(); --left) {
      if (last_tick() > wheel_.time() && overtime.is_used_up() && !is_after_stall(began_on)) [[unlikely]]
        return false;
      step(static_cast<job&>(ready_.pop()));
    }
  }
  return true;
}

/// Data wins a tie: a timeout never goes before a task that was woken earlier.
void loop::run_timeouts() {
  if (ready_.empty()) {
    run_due(timeouts_, fired_through());
    if (!ready_.empty()) run_ready();
    return;
  }
  for (; wheel_node* const due = timeouts_.pop_due(fired_through()); ++counters.wakes) ready_.push(*due);
}

/// A tick that is due goes first, but not twice in a row: an overloaded loop would never come to the queue.
void loop::run_briefly(last_queue& queue) {
  queue.gave_way = !queue.gave_way && precise_tick() > wheel_.time();
  if (queue.gave_way) return;
  time_budget time(clock_, time_for_last_queues);
  for (std::size_t left = most_follow_up_steps; left > 0 && !queue.empty() && !time.is_used_up(); --left) {
    step(static_cast<job&>(queue.pop()));
  }
}

/// Runs the jobs of `wheel` up to the tick `until`, as far as the budget allows.
void loop::run_due(timing_wheel& wheel, std::int64_t until) {
  phase_budget budget(clock_, least_expiries, most_expiries);
  for (std::size_t batches = 0; wheel.advance(until); ++batches) {
    if (budget.is_used_up()) {
      stay_awake_ = true;  // Sockets get a turn, then the rest follows.
      return;
    }
    if (batches % (quiet_run / lookahead::batch) == 0 && !is_quiet() && wheel.due_count() >= quiet_run)
      driver_->try_to_be_quiet(clock_.start_of(last_tick() + 1));
    lookahead_.prepare(wheel.due_nodes(), batches == 0, returns_);

    std::size_t fired = 0;
    for (; fired < lookahead::batch; ++fired) {
      wheel_node* const due = wheel.pop_due(until);
      if (due == nullptr) break;
      step(static_cast<job&>(*due));
    }
    counters.wakes += fired;
    budget.spend(fired);
    lookahead_.learn(fired, returns_);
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
  if (is_quiet()) [[likely]]
    return;
  // One look at the clock a step serves `now`, the budgets and the warning. Going to sleep has already taken it.
  if (!std::exchange(clock_just_read_, false)) now();
  slow_steps_.judge(last_origin_);
}

void loop::sleep_ticks_slowly(job& sleeper, std::int64_t count) { sleep_until(sleeper, ticks_after(now(), count)); }

}  // namespace cotick::detail
