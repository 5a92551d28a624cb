#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <cotick/base/log.hpp>
#include <cotick/io/driver.hpp>
#include <cotick/loop/buffer_budget.hpp>
#include <cotick/loop/hooks.hpp>
#include <cotick/loop/lookahead.hpp>
#include <cotick/loop/options.hpp>
#include <cotick/loop/owed_work.hpp>
#include <cotick/loop/signals.hpp>
#include <cotick/loop/statistics.hpp>
#include <cotick/loop/tick_clock.hpp>
#include <cotick/task/task_group.hpp>
#include <cotick/wheel/timing_wheel.hpp>

namespace cotick::detail {

/// `tick + count`, for a `tick` that is not negative. A sum past the last tick is never reached, instead of wrapping.
constexpr std::int64_t ticks_after(std::int64_t tick, std::int64_t count) noexcept {
  return count > timing_wheel::never - tick ? timing_wheel::never : tick + count;
}

/// A scheduler with a clock and a driver: one thread's whole runtime.
class loop : public scheduler {
 public:
  using nanoseconds = std::chrono::nanoseconds;
  static constexpr std::int64_t never = timing_wheel::never;

  static loop& current() noexcept { return static_cast<loop&>(scheduler::current()); }

  /// Without `custom`, starts the driver that the options ask for.
  explicit loop(const loop_options& options, std::unique_ptr<driver> custom = nullptr);

  /// Flushes the sockets until the shutdown deadline.
  ~loop();

  /// Turns until `main` and the work that must finish are done, and rethrows what `main` threw. Tick 0 begins at
  /// `origin`, or else now.
  void run(task<> main, std::source_location name, std::optional<nanoseconds> origin = {}, crew* others = nullptr);

  std::int64_t now() noexcept { return clock_.now(); }
  std::int64_t last_tick() const noexcept { return clock_.last_tick(); }
  bool is_quiet() const noexcept { return clock_.is_quiet(); }

  /// The precise time since tick 0 began.
  nanoseconds elapsed() const noexcept { return clock_.elapsed(); }

  /// The tick whose timers are firing or fired last, and the last of which none is left. Between two phases of a turn
  /// they differ only if a tick had too many timers for one.
  std::int64_t wheel_time() const noexcept { return wheel_.time(); }
  std::int64_t fired_through() const noexcept { return wheel_.time() - (wheel_.due_count() != 0 ? 1 : 0); }

  /// Runs `later` on the tick `deadline`, or on the next turn if that tick has come. Call `now` first.
  void schedule(job& later, std::int64_t deadline) {
    if (deadline > last_tick()) [[likely]]
      return wheel_.add_node(later, deadline);
    later.cancel();
    next_turn_.push(later, deadline);
  }

  /// Like `schedule`, but cheaper for a job that is pushed back.
  void reschedule(job& later, std::int64_t deadline) {
    if (deadline > last_tick() && later.deadline() > last_tick()) [[likely]]
      return wheel_.restart(later, deadline);
    schedule(later, deadline);
  }

  /// Like `schedule`, with the rule for a tie: `later` runs once the other timers of its tick have fired, and the tasks
  /// that they woke have run.
  void schedule_timeout(job& later, std::int64_t deadline) {
    if (deadline > last_tick()) [[likely]]
      return timeouts_.add_node(later, deadline);
    next_turn_timeouts_.push(later, deadline);
  }

  /// Parks a task until `deadline`. Call `now` first.
  void sleep_until(job& sleeper, std::int64_t deadline) {
    sleeper.waits_for = wait_reason::sleep;
    clock_just_read_ = !is_quiet();
    schedule(sleeper, deadline);
  }

  /// Parks a task for `count` ticks. With its only call last, the coroutine has no registers to save.
  void sleep_ticks(job& sleeper, std::int64_t count) {
    sleeper.waits_for = wait_reason::sleep;
    std::int64_t deadline = 0;
    const bool usual = count > 0 && is_quiet() && !__builtin_add_overflow(last_tick(), count, &deadline);
    if (!usual || !wheel_.try_add_node(sleeper, deadline)) [[unlikely]]
      sleep_ticks_slowly(sleeper, count);
  }

  /// Runs `flush` once before a poll, however often it is asked for. That is the next poll, unless hundreds are due.
  void before_poll(callback_job& flush) {
    if (!flush.pending()) flushes_.push(flush);
  }

  /// These two queues come last in a turn, and get a millisecond each. The first is for the input of a peer that has
  /// had its share. The second is for newcomers, and apart so that a crowd of them delays no peer that is already here.
  void run_as_leftover(job& later) {
    if (!later.pending()) leftovers_.push(later);
  }
  void run_in_spare_time(job& later) { spare_time_.push(later); }

  /// Whether this turn goes past its budget, to take the input that a stall has piled up.
  bool is_catching_up() const noexcept { return drained_; }

  buffer_budget& buffers() noexcept { return buffers_; }

  void enroll(loop_resource& resource) noexcept { resources_.push_back(resource); }
  void retire(loop_resource& resource) noexcept {
    resource.unlink();
    stay_awake_ = true;
  }
  void set_work_source(work_source* source) noexcept { work_source_ = source; }

  /// An eventfd for the caller to own. One is set aside at the start, so that a process that has run out of
  /// descriptors can still offload its saves.
  int take_doorbell() noexcept;

  void request_stop();
  bool stopping() const noexcept { return stop_tick_.has_value(); }
  std::int64_t stop_tick() const noexcept { return stop_tick_.value_or(never); }
  void tell_main_to_stop();
  bool main_ended() const noexcept { return main_ended_; }
  /// Whether the main task returned before any stop, and other cores are still at work.
  bool idles_for_crew() const noexcept { return idles_for_crew_; }

  /// Where the running task waits for the request to stop, and whether it has to. A main task may hear of it later.
  wait_queue& stop_waiters() noexcept { return role() == task_role::main ? main_stop_waiters_ : stop_waiters_; }
  bool has_heard_stop(const wait_queue& waiters) const noexcept {
    return &waiters == &main_stop_waiters_ ? main_told_to_stop_ : stopping();
  }

  owed_work& owed() noexcept { return owed_; }
  void add_core_local(callback destroy) { core_locals_.push_back(std::move(destroy)); }
  void end_meeting(shutdown_news outcome) noexcept { meeting_outcome_ = outcome; }

  driver& io() const noexcept { return *driver_; }
  const loop_options& options() const noexcept { return options_; }
  loop_statistics statistics() const;

  /// The counts that the layers above add to.
  loop_statistics counters;
  std::size_t running_servers = 0;

 private:
  struct last_queue : slot {
    bool gave_way = false;
  };

  void turn();
  bool trim_memory(bool before_sleep);
  void flush_outboxes();
  void poll();
  bool take_input(const wait_plan& plan);
  bool has_work() const noexcept;
  wait_plan plan_wait();
  void nap_through_input();
  std::int64_t precise_tick() const noexcept { return clock_.tick_at(driver_->clock()); }
  bool is_after_stall(std::int64_t tick) const noexcept;
  bool run_ready();
  void run_timeouts();
  void run_briefly(last_queue& queue);
  void run_due(timing_wheel& wheel, std::int64_t until);
  bool has_timers() const noexcept { return !wheel_.empty() || !timeouts_.empty(); }
  void step(job& next);
  void sleep_ticks_slowly(job& sleeper, std::int64_t count);

  task<> run_main(task<> main, std::source_location name);
  task<> stop_on(signal_set& signals);
  void end_main();
  void finish_owed_work();
  void begin_ending();
  void cancel_and_finish(task_role last, owed_work::extent which);
  bool finish_together(owed_work::extent which);
  void wait_for_owed(owed_work::extent which);
  shutdown_news meet(shutdown_news own);
  void turn_while(const std::function<bool()>& unfinished);
  void destroy_newest_core_local();
  void close_everything();
  void set_deadline(std::int64_t from, nanoseconds allowed);
  void pass_deadline() { overdue_ = true; }
  bool out_of_time() const noexcept { return overdue_ || cut_short_; }

  const loop_options options_;
  std::unique_ptr<driver> driver_;

  tick_clock clock_{*driver_, options_.tick};
  slow_step_watch slow_steps_{clock_, options_.slow_task_threshold};
  lookahead lookahead_;
  std::int64_t horizon_ = 0;  ///< The last tick whose timers may fire: input that arrived before it has been polled.
  bool drained_ = false;      ///< The last poll went past a batch of input, to catch up after a stall.
  std::int64_t trimmed_on_ = 0;
  bool reorders_;
  bool clock_just_read_ = false;
  nanoseconds input_lead_{};
  std::optional<nanoseconds> nap_ended_;
  std::int64_t napped_in_tick_ = -1;

  slot next_turn_;
  slot next_turn_timeouts_;
  last_queue leftovers_;
  last_queue spare_time_;
  slot flushes_;
  bool stay_awake_ = false;
  work_source* work_source_ = nullptr;
  list<loop_resource> resources_;
  buffer_budget buffers_{resources_, options_.buffer_budget};

  int spare_doorbell_ = -1;

  std::optional<signal_set> stop_signals_;  ///< Kept to the end, so that a repeated signal cannot kill the process.
  std::optional<std::int64_t> stop_tick_;
  wait_queue stop_waiters_;
  wait_queue main_stop_waiters_;
  bool main_told_to_stop_ = false;
  bool main_ended_ = false;
  bool idles_for_crew_ = false;
  std::exception_ptr main_error_;
  std::int64_t ending_began_ = 0;
  std::uint64_t failures_before_ending_ = 0;
  nanoseconds time_spent_finishing_{};
  member_job<loop, &loop::pass_deadline> deadline_{*this};  ///< That of the present stage of the shutdown.
  bool overdue_ = false;
  bool cut_short_ = false;  ///< By a second signal.
  crew* crew_ = nullptr;
  std::optional<shutdown_news> meeting_outcome_;
  owed_work owed_{*this};
  std::vector<callback> core_locals_;  ///< Each destroys one. Oldest first.

  nanoseconds cpu_at_start_{};
  library_group spawned_;
  timing_wheel wheel_;
  timing_wheel timeouts_;  ///< It follows the other, which is how data wins a tie.
};

}  // namespace cotick::detail
