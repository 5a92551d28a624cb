// The end of a loop, in stages:
//
//   request_stop       listeners close, handlers get their grace, and the main task has `shutdown_timeout` to return
//   end_main           the ordinary tasks are cancelled, which starts their `finally` tasks
//   finish_owed_work   those and the offloaded calls finish, within `finish_timeout`; core-locals are destroyed
//   close_everything   the sockets are flushed
//
// The loops of one `run_on_cores` are a *crew*. Between the parts of the third stage they *meet*, at a barrier at which
// they keep turning, so that none takes away what another may still call.

#include <algorithm>

#include <cotick/loop/loop.hpp>
#include <cotick/loop/obligation.hpp>

namespace cotick::detail {
namespace {

/// Tools such as `timeout` signal both a process and its group. A repeat this soon is the same request.
constexpr std::chrono::milliseconds signal_echo{100};

}  // namespace

task<> loop::stop_on(signal_set& signals) {
  std::optional<nanoseconds> first;
  while (const result<int> caught = co_await signals.next()) {
    request_stop();
    if (!first) first = elapsed();
    if (elapsed() - *first > signal_echo) cut_short_ = true;
  }
}

void loop::request_stop() {
  if (stopping()) return;
  begin_ending();
  stop_tick_ = now();
  if (!main_ended_) set_deadline(*stop_tick_, options_.shutdown_timeout);

  // Handlers that moved here may be using the locals of the main task, which must therefore outlast them. If that task
  // is in `serve`, it will. If this core runs no `serve`, its `stop_requested` is held back until the grace is over.
  const bool in_grace = work_source_ != nullptr && work_source_->begin_grace();
  if (!in_grace || running_servers != 0) tell_main_to_stop();
  stop_waiters_.wake_all();
  resources_.for_each([](loop_resource& resource) { resource.on_stop_requested(); });
}

void loop::tell_main_to_stop() {
  main_told_to_stop_ = true;
  main_stop_waiters_.wake_all();
}

void loop::set_deadline(std::int64_t from, nanoseconds allowed) {
  now();
  overdue_ = false;
  schedule(deadline_, ticks_after(from, allowed / options_.tick));
}

/// At the request to stop, or at the end of the main task if that comes first.
void loop::begin_ending() {
  if (stopping() || main_ended_) return;
  ending_began_ = now();
  failures_before_ending_ = unhandled_finishing_errors_;
}

void loop::end_main() {
  begin_ending();
  main_ended_ = true;
  idles_for_crew_ = crew_ != nullptr && !stopping();
  deadline_.cancel();
  overdue_ = false;
  cancel_tasks_up_to(task_role::ordinary);
  if (work_source_ != nullptr) work_source_->on_stage_changed();
}

void loop::finish_owed_work() {
  using extent = owed_work::extent;
  // No deadline runs here: the other cores may go on for days.
  ending_began_ = meet({.ending_began = ending_began_}).ending_began;
  const std::int64_t began = now();
  // A main task that may take longer than `finish_timeout` must not use all of it up.
  set_deadline(options_.shutdown_timeout < options_.finish_timeout ? ending_began_ : began, options_.finish_timeout);
  request_stop();
  idles_for_crew_ = false;
  if (work_source_ != nullptr) work_source_->on_stage_changed();

  cancel_and_finish(task_role::main, extent::first_wave);
  cancel_and_finish(task_role::resident, extent::all);
  do {
    cancel_and_finish(task_role::finishing, extent::all);
    obligation::meet_all_left();
    end_callback();
  } while (finish_together(extent::all));

  // The loop turns between two of these only if a destructor has started work, which may need the older ones.
  while (!core_locals_.empty()) {
    destroy_newest_core_local();
    if (owed_.has_tasks(extent::all)) wait_for_owed(extent::all);
  }
  cancel_and_finish(task_role::background, extent::all);
  time_spent_finishing_ = (now() - began) * options_.tick;
}

/// Repeats until a round starts no `finally`, since those may leave tasks of their own behind.
void loop::cancel_and_finish(task_role last, owed_work::extent which) {
  do {
    cancel_tasks_up_to(last);
    end_callback();
  } while (finish_together(which));
}

/// Waits until no loop of the crew has a `finally` task, and returns whether there were any.
bool loop::finish_together(owed_work::extent which) {
  // A loop that was idle when it arrived may have been given work since, so it takes a meeting at which none was busy.
  for (bool any_work = false;; any_work = true) {
    const bool had_tasks = owed_.has_tasks(which);
    wait_for_owed(which);
    if (!meet({.busy = owed_.take_activity(which) || had_tasks}).busy) return any_work;
  }
}

void loop::wait_for_owed(owed_work::extent which) {
  turn_while([&] { return owed_.has_tasks(which); });
  turn_while([this, serial = owed_.next_serial()] { return owed_.has_calls_before(serial); });
  if (out_of_time()) owed_.abandon();
}

shutdown_news loop::meet(shutdown_news own) {
  if (out_of_time()) return own;
  if (crew_ == nullptr) {
    stay_awake_ = true;
    if (own.busy) turn();  // Takes in what this loop has posted to itself.
    return own;
  }
  meeting_outcome_.reset();
  crew_->arrive(own);
  turn_while([this] { return !meeting_outcome_; });
  return meeting_outcome_.value_or(own);
}

void loop::turn_while(const std::function<bool()>& unfinished) {
  while (unfinished() && !out_of_time()) turn();
}

void loop::destroy_newest_core_local() {
  if (core_locals_.empty()) return;
  const callback destroy = std::move(core_locals_.back());
  core_locals_.pop_back();
  destroy();
  end_callback();
}

void loop::close_everything() {
  // There is something left only if `run` was never called, or its driver failed.
  do {
    owed_.abandon();
    cancel_tasks_up_to(task_role::background);
    end_callback();
    destroy_newest_core_local();
  } while (task_count() != 0 || !core_locals_.empty());

  // Timers that outlive the tasks must not fire while the sockets are flushed.
  wheel_.clear();
  timeouts_.clear();
  next_turn_.clear();
  next_turn_timeouts_.clear();
  leftovers_.clear();
  stop_tick_ = stop_tick_.value_or(now());
  // The flush has what the main task left of `shutdown_timeout`. Time spent on saves since then is not taken from it,
  // as long as the whole stays within `finish_timeout`.
  const nanoseconds spare = std::max(options_.finish_timeout - options_.shutdown_timeout, nanoseconds{0});
  set_deadline(ending_began_, options_.shutdown_timeout + std::min(time_spent_finishing_, spare));

  resources_.for_each([](loop_resource& resource) { resource.on_loop_end(); });
  owed_.abandon();  // No task may run from here on.
  turn_while([this] { return !resources_.empty(); });
  resources_.for_each([](loop_resource& resource) { resource.on_shutdown_timeout(); });
  while (!resources_.empty()) turn();
}

}  // namespace cotick::detail
