// What the scheduler says about tasks: their names, their errors and their misuse.

#include <fmt/format.h>

#include <cotick/base/log.hpp>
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

constinit thread_local task_base::frame_note task_base::newest_frame{};

void task_base::report_miscompiled_frame() noexcept {
  misuse(
      "this compiler has miscompiled a coroutine: g++ 12 breaks one that has co_await in the condition of an if, "
      "while, for or switch and no local variable. Store the result in a variable first");
}

void scheduler::report_foreign_object() noexcept {
  misuse("an object that belongs to another thread's loop was used; use call_on or post");
}

void rename_running_task(std::source_location coroutine) {
  scheduler& home = scheduler::current();
  const std::source_location spawned_at = home.running()->origin->spawned_at;
  home.set_running_origin(home.intern(coroutine, spawned_at.line() != 0 ? spawned_at : coroutine));
}

void scheduler::report(const std::exception_ptr& error) noexcept {
  ++errors_reported_;
  if (!error_hook_) {
    if (!first_unhandled_error_) first_unhandled_error_ = error;
    if (role() == task_role::finishing) ++unhandled_finishing_errors_;
    const std::string culprit = describe(running_ != nullptr ? running_->origin : nullptr);
    return log(log_level::error, fmt::format("{} failed: {}", culprit, text_of(error)));
  }
  try {
    error_hook{error_hook_}(error);  // A copy, because the hook may replace itself.
  } catch (...) {
    log(log_level::error, fmt::format("the error hook failed: {}; it was handling: {}",
                                      text_of(std::current_exception()), text_of(error)));
  }
}

}  // namespace detail
}  // namespace cotick
