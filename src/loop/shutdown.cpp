// The end of a loop, in stages:
//
//   request_stop       listeners close, handlers get their grace, and the main task has `shutdown_timeout` to return
//   end_main           the ordinary tasks are cancelled, which starts their `finally` tasks
//   finish_owed_work   those and the offloaded calls finish, within `finish_timeout`; core-locals are destroyed
//   close_everything   the sockets are flushed
//
// The loops of a crew *meet* between the steps of the third stage, so none takes away what another may still call.

#include <algorithm>

#include <cotick/loop/loop.hpp>

namespace cotick::detail {
namespace {

/// Tools such as `timeout` signal both a process and its group. A repeat this soon is the same request.
constexpr std::chrono::milliseconds signal_echo{100};

}  // namespace

void start_finally(task<> last_task, std::source_location where) noexcept {
  if (scheduler::find() == nullptr) misuse("the result of finally was destroyed where no loop can run its function");
  loop::current().owed().start(std::move(last_task), library_group::start::in_turn, where);
}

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
  stop_tick_ = now();
  if (!main_ended_) set_deadline(*stop_tick_, options_.shutdown_timeout);

  // Handlers that moved here may be using the locals of a main task that only waits for the stop. `serve` does not
  // return before they have ended; on a core that has no `serve`, that wait has to last as long instead.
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

void loop::end_main(task_role last_cancelled) {
  main_ended_ = true;
  ending_began_ = stop_tick_.value_or(now());
  deadline_.cancel();
  overdue_ = false;
  cancel_tasks_up_to(last_cancelled);
  if (work_source_ != nullptr) work_source_->on_main_ended();
}

void loop::finish_owed_work() {
  // No deadline runs here: the other cores may go on for days.
  ending_began_ = meet({.ending_began = ending_began_}).ending_began;
  const std::int64_t began = now();
  set_deadline(ending_began_, options_.finish_timeout);
  request_stop();

  cancel_and_finish(task_role::main);
  cancel_and_finish(task_role::resident);
  const auto any_core_local_left = [this] { return meet({.busy = !core_locals_.empty()}).busy; };
  do {
    // One at a time, because a destructor may start a `finally` that needs the older ones.
    while (any_core_local_left()) {
      destroy_newest_core_local();
      cancel_and_finish(task_role::resident);
    }
    cancel_and_finish(task_role::background);
  } while (any_core_local_left());
  time_spent_finishing_ = (now() - began) * options_.tick;
}

/// Repeats until a round starts no `finally`, since those may leave tasks of their own behind.
void loop::cancel_and_finish(task_role last) {
  do {
    cancel_tasks_up_to(last);
    end_callback();
  } while (finish_together());
}

/// Waits until no loop of the crew has a `finally` task, and the calls that this one has offloaded are back.
/// Returns whether there were any such tasks.
bool loop::finish_together() {
  // A loop that was idle when it arrived may have been given work since, so it takes a meeting at which none was busy.
  for (bool any_work = false;; any_work = true) {
    turn_while([this] { return owed_.has_tasks(); });
    turn_while([this, serial = owed_.next_serial()] { return owed_.has_calls_before(serial); });
    const bool busy = meet({.busy = owed_.take_activity()}).busy;
    turn_while([this] { return owed_.has_tasks(); });
    if (out_of_time()) owed_.abandon();
    if (!busy) return any_work;
  }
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
  next_turn_.clear();
  stop_tick_ = stop_tick_.value_or(now());
  const nanoseconds spare = std::max(options_.finish_timeout - options_.shutdown_timeout, nanoseconds{0});
  set_deadline(ending_began_, options_.shutdown_timeout + std::min(time_spent_finishing_, spare));

  resources_.for_each([](loop_resource& resource) { resource.on_loop_end(); });
  turn_while([this] { return !resources_.empty(); });
  resources_.for_each([](loop_resource& resource) { resource.on_shutdown_timeout(); });
  while (!resources_.empty()) turn();
}

}  // namespace cotick::detail
