#include <cotick/task/scheduler.hpp>

#include <fmt/format.h>

#include <atomic>

#include <cotick/task/dump.hpp>
#include <cotick/task/task_group.hpp>

namespace cotick {
namespace {

std::string text_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& standard) {
    return standard.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace

void set_error_hook(error_hook hook) { detail::scheduler::current().set_error_hook(std::move(hook)); }

namespace detail {

constinit thread_local scheduler* scheduler::instance = nullptr;
constinit thread_local task_base::frame_extent task_base::newest_frame{};

void task_base::report_miscompiled_frame() noexcept {
  misuse(
      "this compiler has miscompiled a coroutine: g++ 12 breaks one that has co_await in the condition of an if, "
      "while, for or switch and no local variable. Store the result in a variable first");
}

scheduler::scheduler() {
  if (instance != nullptr) misuse("this thread already runs a loop; use co_await or spawn instead of a second run");
  instance = this;
  static std::atomic<std::uint32_t> started = 0;
  id_ = started++ % UINT32_MAX + 1;
}

scheduler::~scheduler() { instance = nullptr; }

void scheduler::report_foreign_object() noexcept {
  misuse("an object that belongs to another thread's loop was used; use call_on or post");
}

void scheduler::finish(task_base& task) noexcept {
  check_running(task);
  if (task.pinned) pins_.front() = nullptr;
  // The destructors of its parameters may cancel its owner, which must outlast them.
  running_ = task.owning_task();
  if (task.spawned) return destroy(task);
  running_->callee = nullptr;
  next_ = running_;
  destroy_frame(task);
}

void scheduler::interrupt(task_base& task) noexcept {
  task.cancel();
  destroy_callees(task);
}

void scheduler::pin(task_base* task) {
  for (; task != nullptr && !task->pinned; task = task->owning_task()) {
    pins_.push_back(task);
    task->pinned = true;
  }
}

/// The running task stays pinned until it suspends, and `creator` until `release_pins` gets the returned mark.
std::size_t scheduler::pin_for_cancel(task_base* creator) {
  if (running_ != nullptr) {
    pin(running_);
    unsettled_ = true;
  }
  const std::size_t mark = pins_.size();
  pin(creator);
  return mark;
}

void scheduler::release_pins(std::size_t first) noexcept {
  // What lives in a doomed frame is doomed too, and must go before that frame's locals do.
  for (std::size_t index = pins_.size(); index-- > first;) {
    task_base* const task = pins_[index];
    if (task != nullptr && task->owning_task() != nullptr && task->owner->in_frame && task->owning_task()->doomed) {
      task->doomed = true;
    }
  }
  for (std::size_t index = first; index < pins_.size(); ++index) {
    task_base* const task = pins_[index];
    if (task == nullptr) continue;
    task->pinned = false;
    if (task->doomed && task->spawned) destroy(*task);
  }
  pins_.resize(first);
}

void scheduler::settle() noexcept {
  release_pins(0);
  if (next_ == nullptr && !prompt_.empty()) next_ = &static_cast<task_base&>(prompt_.pop());
  unsettled_ = !prompt_.empty();
}

void scheduler::cancel(task_base& root) noexcept {
  if (!root.pinned) return destroy(root);
  task_group::remove(root);
  root.doomed = true;
  fuel_ = 0;
}

void scheduler::destroy(task_base& root) noexcept {
  task_group::remove(root);
  root.spawned = false;
  --task_count_;
  destroy_callees(root);
  destroy_frame(root);
}

void scheduler::destroy_callees(task_base& task) noexcept {
  for (task_base* last = &task.innermost(); last != &task;) {
    task_base* const caller = last->owning_task();
    caller->callee = nullptr;
    destroy_frame(*std::exchange(last, caller));
  }
}

void scheduler::destroy_frame(task_base& task) noexcept {
  if (next_ == &task) next_ = nullptr;
  task.handle().destroy();
}

void scheduler::cancel_all_tasks() noexcept {
  while (task_group* group = busy_groups_.front()) {
    // Outermost first, so that each group ends at its place among its owner's locals.
    while (group->task != nullptr && group->task->owner != nullptr) {
      task_base* root = group->task;
      while (!root->spawned) root = root->owning_task();
      auto* const outer = static_cast<task_group*>(root->owner);
      if (outer == group || !group->in_frame) break;
      group = outer;
    }
    group->cancel();
  }
}

void scheduler::for_each_task(const std::function<void(task_base&)>& visit) const {
  busy_groups_.for_each([&](const task_group& group) { group.members_.for_each(visit); });
}

const task_origin& scheduler::intern(std::source_location coroutine, std::source_location spawned_at) {
  const auto key = [](std::source_location where) { return place{where.function_name(), where.line()}; };
  return origins_.try_emplace({key(coroutine), key(spawned_at)}, coroutine, spawned_at).first->second;
}

void scheduler::report(const std::exception_ptr& error) noexcept {
  ++errors_reported_;
  if (!error_hook_) {
    return warn(
        fmt::format("{} failed: {}", describe(running_ != nullptr ? running_->origin : nullptr), text_of(error)));
  }
  try {
    error_hook{error_hook_}(error);  // A copy, because the hook may replace itself.
  } catch (...) {
    warn(fmt::format("the error hook failed: {}; it was handling: {}", text_of(std::current_exception()),
                     text_of(error)));
  }
}

}  // namespace detail
}  // namespace cotick
