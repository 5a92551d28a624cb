#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include <cotick/base/diagnostics.hpp>
#include <cotick/task/job.hpp>

namespace cotick {

/// Receives each exception that escapes a spawned task or a timer's callback.
using error_hook = std::function<void(std::exception_ptr)>;

/// Replaces the error hook of this thread's loop. The default one prints to stderr.
void set_error_hook(error_hook hook);

namespace detail {

/// Runs and destroys the tasks of one thread. It knows nothing of time or I/O; `loop` adds those.
///
/// Cancelling a task destroys it at once, unless it is *pinned*: it is running, or it owns a task that is running or
/// being destroyed. A pinned task is marked as doomed instead, and destroyed when the pin is released.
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

  /// Queues `woken` behind the work that is ready.
  void wake(job& woken) { ready_.push(woken); }

  /// Runs `task` until it waits. Calls and returns between coroutines come back here, so they use no stack.
  void resume(task_base& task) {
    fuel_ = fuel_per_resume;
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

  /// Resumes `task` the moment the running one suspends, so that nothing can cancel it in between.
  void resume_next(task_base& task) noexcept { next_ = &task; }

  /// Starts `task` before any other ready work, once the running one suspends.
  void start_promptly(task_base& task) {
    prompt_.push(task);
    unsettled_ = true;
  }

  /// Starts those tasks now. For a callback, which has no suspension to wait for.
  void run_prompt_tasks() {
    if (!prompt_.empty()) resume(static_cast<task_base&>(prompt_.pop()));
  }

  /// Whether a wait that is already satisfied may go on without suspending. When fuel runs out it queues instead, so
  /// that a busy socket cannot hold the loop and a cancelled task stops at its next `co_await`.
  bool spend_fuel() noexcept { return --fuel_ >= 0; }

  void call(task_base& caller, task_base& callee, task_call& record) noexcept {
    check_running(caller);
    record.task = &caller;
    record.in_frame = true;
    caller.callee = &callee;
    callee.owner = &record;
    callee.origin = caller.origin;
    callee.nesting = caller.nesting;
    next_ = &callee;
  }

  /// Destroys a task that has reached its end, and goes on with its caller.
  void finish(task_base& task) noexcept;

  /// Abandons whatever the running task was waiting for, destroying the coroutines that it had called.
  void interrupt(task_base& task) noexcept;

  void report(const std::exception_ptr& error) noexcept;
  void set_error_hook(error_hook hook) { error_hook_ = std::move(hook); }
  void set_running_origin(const task_origin& origin) noexcept { last_origin_ = running_->origin = &origin; }
  const task_origin& intern(std::source_location coroutine, std::source_location spawned_at);

  std::uint64_t errors_reported() const noexcept { return errors_reported_; }
  std::size_t task_count() const noexcept { return task_count_; }
  void for_each_task(const std::function<void(task_base&)>& visit) const;

  /// The group of `cotick::spawn`.
  task_group* root_group = nullptr;

 protected:
  scheduler();
  ~scheduler();

  void cancel_all_tasks() noexcept;

  slot ready_;
  const task_origin* last_origin_ = nullptr;

 private:
  friend task_group;

  static constexpr int fuel_per_resume = 64;

  [[noreturn]] static void report_foreign_object() noexcept;

  void check_running(const task_base& task) const noexcept {
    if (&task != running_) misuse("a task was resumed by a foreign awaiter; build custom waits on cotick::wait_queue");
  }

  void pin(task_base* task);
  std::size_t pin_for_cancel(task_base* creator);
  void release_pins(std::size_t first) noexcept;
  void cancel(task_base& root) noexcept;
  void destroy(task_base& root) noexcept;
  void destroy_frame(task_base& task) noexcept;
  void destroy_callees(task_base& task) noexcept;
  void settle() noexcept;

  static constinit thread_local scheduler* instance;

  std::uint32_t id_;
  task_base* running_ = nullptr;
  task_base* next_ = nullptr;
  int fuel_ = 0;
  bool unsettled_ = false;
  bool cancelling_ = false;  ///< Whether a group's `cancel` is on the call stack.
  bool warned_of_owner_ = false;
  slot prompt_;
  std::vector<task_base*> pins_;  ///< Innermost first.
  list<task_group> busy_groups_;
  std::size_t task_count_ = 0;
  std::uint64_t errors_reported_ = 0;
  error_hook error_hook_;

  using place = std::pair<const char*, std::uint_least32_t>;
  std::map<std::pair<place, place>, task_origin> origins_;
};

}  // namespace detail
}  // namespace cotick
