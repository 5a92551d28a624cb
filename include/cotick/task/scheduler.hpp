#pragma once

// A *task* is a spawned coroutine, its *root*, and the chain of coroutines that it is awaiting. Only the innermost of
// them runs or waits. A *step* is one resumption of a coroutine, or one callback. A task is in one of these states:
//
//   waiting    in the wheel, in a wait_queue, or for another task or thread
//   ready      in the ready queue, or about to go next
//   running    its step is on the call stack
//   cancelled  on its group's list of doomed tasks, whatever it was before; it never begins another step
//   orphaned   running, and its group has been destroyed; it never begins another step
//
// Invariants:
//   1. Steps do not nest: a coroutine is resumed only while none is running.
//   2. The running task is never destroyed.
//   3. Between steps no task is cancelled or orphaned, and `destroy_soon` holds nothing. (A step of the library's that
//      is marked `goes_first` counts as part of the step before it.)
//   4. Every root but an orphan is in exactly one group, and every group that has tasks is in one of two lists here.
//
// The scheduler does not know which task owns a group, and need not. It destroys cancelled tasks when all frames are
// suspended, and then the ordinary order of destructors ends each group before whatever was declared ahead of it.

#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include <cotick/base/callback.hpp>
#include <cotick/base/diagnostics.hpp>
#include <cotick/task/job.hpp>

namespace cotick {

/// Receives each exception that escapes a spawned task or a timer's callback.
using error_hook = std::function<void(std::exception_ptr)>;

/// Replaces the error hook of this thread's loop. Without one the error is logged, and it fails a simulation.
void set_error_hook(error_hook hook);

namespace detail {

/// Runs and destroys the tasks of one thread. It knows nothing of time or I/O; `loop` adds those.
class scheduler : immovable {
 public:
  static scheduler* find() noexcept { return instance; }
  static scheduler& current() noexcept {
    if (instance == nullptr) misuse("there is no loop on this thread; call this from a task started by cotick::run");
    return *instance;
  }

  /// Stops the program unless `home`, the scheduler of some object, is this thread's.
  static void check_thread(const scheduler* home) noexcept {
    if (home != instance) report_foreign_object();
  }

  /// The same for an object that keeps only the `id` of its scheduler.
  static scheduler& current_with_id(std::uint32_t home_id) noexcept {
    if (instance == nullptr || instance->id_ != home_id) report_foreign_object();
    return *instance;
  }

  /// Tells loops apart in four bytes. Never 0.
  std::uint32_t id() const noexcept { return id_; }

  task_base* running() const noexcept { return running_; }

  /// Stays the same from when a task is resumed until it, and any that it hands over to directly, must wait.
  std::uint64_t resumes() const noexcept { return resumes_; }

  /// On whose behalf the present step acts.
  task_role role() const noexcept {
    if (imposed_role) return *imposed_role;
    return running_ != nullptr ? running_->role : task_role::ordinary;
  }

  /// Queues `woken` behind the work that is ready.
  void wake(job& woken) { ready_.push(woken); }
  std::size_t ready_count() const noexcept { return ready_.size(); }

  /// Runs `task` until it waits. Calls and returns between coroutines come back here, so they use no stack.
  void resume(task_base& task) {
    invariant(running_ == nullptr, "a task was resumed inside the step of another");
    fuel_ = fuel_per_resume;
    ++resumes_;
    last_origin_ = task.origin;
    running_ = &task;
    for (;;) {
      running_->handle().resume();
      running_ = nullptr;
      if (unsettled_) [[unlikely]]
        settle();
      if (next_ == nullptr) return;
      running_ = std::exchange(next_, nullptr);
    }
  }

  /// What `resume` does after the step of a task, for the step of a callback.
  void end_callback() {
    if (!unsettled_) [[likely]]
      return;
    settle();
    if (next_ != nullptr) resume(*std::exchange(next_, nullptr));
  }

  /// Resumes `task` the moment the running step ends, unless it is destroyed then. Nothing runs in between.
  void resume_next(task_base& task) noexcept { next_ = &task; }

  /// Whether a wait that is already satisfied may go on without suspending. When fuel runs out it queues instead, so
  /// that a busy socket cannot hold the loop.
  bool spend_fuel() noexcept { return --fuel_ >= 0; }

  void call(task_base& caller, task_base& callee, task_call& record) noexcept {
    check_running(caller);
    record.callee = &callee;
    caller.awaiting = &record;
    callee.caller = &caller;
    callee.group = caller.group;
    callee.origin = caller.origin;
    callee.role = caller.role;
    next_ = &callee;
  }

  /// Destroys a coroutine that has reached its end, and goes on with its caller.
  void finish(task_base& task) noexcept;

  /// Abandons whatever the running task was waiting for, destroying the coroutines that it had called.
  void interrupt(task_base& task) noexcept;

  void destroy_after_step(callback owner);

  void report(const std::exception_ptr& error) noexcept;
  void set_error_hook(error_hook hook) { error_hook_ = std::move(hook); }
  void set_running_origin(const task_origin& origin) noexcept { last_origin_ = running_->origin = &origin; }

  const task_origin& intern(std::source_location coroutine, std::source_location spawned_at) {
    const origin_map::key_type key{{coroutine.function_name(), coroutine.line()},
                                   {spawned_at.function_name(), spawned_at.line()}};
    if (last_interned_ == nullptr || last_interned_->first != key)
      last_interned_ = &*origins_.try_emplace(key, coroutine, spawned_at).first;
    return last_interned_->second;
  }

  std::uint64_t errors_reported() const noexcept { return errors_reported_; }
  std::size_t task_count() const noexcept { return task_count_; }
  void for_each_task(const std::function<void(task_base&)>& visit) const;

  /// The groups of `cotick::spawn`. What a `finally` spawns must finish, as it must itself.
  task_group& group_for_spawn() const noexcept {
    return role() == task_role::finishing ? *finishing_group : *root_group;
  }
  task_group* root_group = nullptr;
  task_group* finishing_group = nullptr;

  /// See `acting_as`.
  std::optional<task_role> imposed_role;

 protected:
  scheduler();
  ~scheduler();

  /// When the step ends, destroys every task whose role is at most `last`, and any that their destructors spawn.
  void cancel_tasks_up_to(task_role last) noexcept;

  slot ready_;
  std::uint64_t returns_ = 0;  ///< From one coroutine to its caller.
  const task_origin* last_origin_ = nullptr;
  std::exception_ptr first_unhandled_error_;  ///< The first that was reported with no error hook set.
  std::uint64_t unhandled_finishing_errors_ = 0;

 private:
  friend task_group;

  static constexpr int fuel_per_resume = 64;

  [[noreturn]] static void report_foreign_object() noexcept;

  void check_running(const task_base& task) const noexcept {
    if (&task != running_) misuse("a task was resumed by a foreign awaiter; build custom waits on cotick::wait_queue");
  }

  /// The running task may be among what is to be destroyed, so even a satisfied wait must now end its step.
  void end_step_early() noexcept {
    unsettled_ = true;
    fuel_ = 0;
  }

  void settle() noexcept;
  bool destroy_next_doomed() noexcept;
  void dissolve(task_group& group) noexcept;
  void destroy_between_steps(task_base& root) noexcept;
  void destroy(task_base& root) noexcept;
  void destroy_callees(task_base& task) noexcept;
  void destroy_frame(task_base& task) noexcept;

  static constinit thread_local scheduler* instance;

  std::uint32_t id_;
  task_base* running_ = nullptr;
  task_base* next_ = nullptr;
  std::uint64_t resumes_ = 0;
  int fuel_ = 0;
  bool unsettled_ = false;     ///< Whether `settle` has anything to do.
  bool interrupting_ = false;  ///< This step has added to `urgent_`.
  slot urgent_;                ///< New `finally` tasks, and behind them whatever was to go next.
  slot prompt_;                ///< New tasks that start after those, and before the ready queue.

  list<task_group> busy_groups_;
  list<task_group> cancelled_groups_;
  task_base* orphan_ = nullptr;
  std::deque<callback> doomed_owners_;
  std::optional<task_role> doomed_roles_;

  const task_group* ending_in_ = nullptr;   ///< The group of the task whose destructors are running as a step ends.
  const task_group* dissolving_ = nullptr;  ///< The outermost group whose destructor is on the call stack.

  std::size_t task_count_ = 0;
  std::uint64_t errors_reported_ = 0;
  error_hook error_hook_;

  using place = std::pair<const char*, std::uint_least32_t>;
  using origin_map = std::map<std::pair<place, place>, task_origin>;
  origin_map origins_;
  const origin_map::value_type* last_interned_ = nullptr;  ///< Tasks tend to be spawned in runs of one kind.
};

/// While it exists, what the running step spawns, sends or reports has `role`.
class acting_as : immovable {
 public:
  explicit acting_as(task_role role) noexcept : outer_(std::exchange(scheduler::current().imposed_role, role)) {}
  ~acting_as() { scheduler::current().imposed_role = outer_; }

 private:
  std::optional<task_role> outer_;
};

inline void proxy_job::run_target() const {
  job& next = *static_cast<job*>(target);
  next.is_task ? scheduler::current().resume(static_cast<task_base&>(next)) : static_cast<callback_job&>(next).run();
}

}  // namespace detail
}  // namespace cotick
