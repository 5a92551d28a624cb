#pragma once

#include <concepts>
#include <coroutine>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <cotick/task/scheduler.hpp>

namespace cotick {

template <class T = void>
class task;

namespace detail {

template <class T>
struct typed_call : task_call {
  std::optional<T> value;
};
template <>
struct typed_call<void> : task_call {};

template <class T>
task<T> starting_regardless(task<T> body) noexcept;

/// A result goes straight to the caller's frame, so a coroutine's own frame is freed as it returns.
template <class T>
class returning : public task_base {
 public:
  template <std::convertible_to<T> U = T>
  void return_value(U&& value) {
    static_cast<typed_call<T>*>(caller->awaiting)->value.emplace(std::forward<U>(value));
  }
};
template <>
class returning<void> : public task_base {
 public:
  void return_void() const noexcept {}
};

template <class T>
class promise : public returning<T> {
  struct final_awaiter : std::suspend_always {
    void await_suspend(std::coroutine_handle<promise> self) const noexcept {
      scheduler::current().finish(self.promise());
    }
  };

 public:
  task<T> get_return_object(std::source_location coroutine = std::source_location::current()) noexcept {
    return task<T>(*this, coroutine);
  }
  std::suspend_always initial_suspend() const noexcept { return {}; }
  final_awaiter final_suspend() const noexcept { return {}; }

  void unhandled_exception() noexcept {
    if (this->caller == nullptr) return scheduler::current().report(std::current_exception());
    this->caller->awaiting->error = std::current_exception();
  }
};

/// The handle that a wait's `await_suspend` receives: that of any `task`.
class task_handle {
 public:
  template <std::derived_from<task_base> Promise>
  task_handle(std::coroutine_handle<Promise> handle) noexcept : task_(&handle.promise()) {}

  task_base& operator*() const noexcept { return *task_; }
  task_base* operator->() const noexcept { return task_; }

 private:
  task_base* task_;
};

/// What a wait parks and later wakes: a task, or a job that waits in the place of one. A wait that takes this in its
/// `await_suspend` says so with a member type `waits_by_job`.
class waiter {
 public:
  template <std::derived_from<task_base> Promise>
  waiter(std::coroutine_handle<Promise> handle) noexcept : job_(&handle.promise()) {}
  waiter(task_handle task) noexcept : job_(&*task) {}
  explicit waiter(job& stand_in) noexcept : job_(&stand_in) {}

  job& operator*() const noexcept { return *job_; }
  job* operator->() const noexcept { return job_; }

 private:
  job* job_;
};

/// A coroutine that has not started, whatever it returns.
class unstarted_task {
 public:
  unstarted_task(unstarted_task&& other) noexcept : task_(std::exchange(other.task_, nullptr)) {}
  unstarted_task& operator=(unstarted_task&& other) noexcept {
    unstarted_task taken(std::move(other));
    std::swap(task_, taken.task_);
    return *this;
  }
  ~unstarted_task() {
    if (task_ != nullptr) task_->handle().destroy();
  }

  explicit unstarted_task(task_base* task) noexcept : task_(task) {}

  task_base* operator->() const noexcept { return task_; }

  task_base& release() noexcept {
    if (task_ == nullptr) misuse("a moved-from task was awaited or spawned; a task runs only once");
    return *std::exchange(task_, nullptr);
  }

 private:
  task_base* task_;
};

template <class T>
class task_awaiter {
 public:
  explicit task_awaiter(unstarted_task callee) noexcept : callee_(std::move(callee)) {}
  task_awaiter(task_awaiter&& other) noexcept : callee_(std::move(other.callee_)) {}
  ~task_awaiter() {
    // The caller was cancelled before it could rethrow.
    if (call_.error) [[unlikely]]
      scheduler::current().report(call_.error);
  }

  bool await_ready() const noexcept { return false; }
  void await_suspend(task_handle caller) noexcept { scheduler::current().call(*caller, callee_.release(), call_); }
  T await_resume() {
    if (call_.error) [[unlikely]]
      std::rethrow_exception(std::exchange(call_.error, nullptr));
    if constexpr (!std::is_void_v<T>) return std::move(*call_.value);  // NOLINT(*-unchecked-optional-access)
  }

 private:
  unstarted_task callee_;
  typed_call<T> call_;
};

}  // namespace detail

/// A coroutine that returns `T`. It does nothing until it is awaited, spawned or given to `run`, and runs only once.
///
/// Awaiting it gives its value or rethrows its exception. It is cancelled with the task that awaits it.
template <class T>
class [[nodiscard("a task does nothing until it is awaited or spawned")]] task {
  static_assert(!std::is_reference_v<T>, "a task returns a value; return a pointer or a std::reference_wrapper");

 public:
  using promise_type = detail::promise<T>;
  using value_type = T;
  using bound_to_loop = void;

  detail::task_awaiter<T> operator co_await() noexcept { return detail::task_awaiter<T>(std::move(body_)); }

  /// The function that this task runs.
  std::source_location location() const noexcept { return location_; }

 private:
  friend promise_type;
  friend task_group;
  friend task detail::starting_regardless<T>(task body) noexcept;

  task(detail::task_base& body, std::source_location coroutine) noexcept : body_(&body), location_(coroutine) {}

  detail::unstarted_task body_;
  std::source_location location_;
};

namespace detail {

/// For a task whose first step hands work over. A caller that cancels itself and then awaits it loses nothing.
template <class T>
task<T> starting_regardless(task<T> body) noexcept {
  body.body_->goes_first = true;
  return body;
}

template <class T>
inline constexpr bool is_task = false;
template <class T>
inline constexpr bool is_task<task<T>> = true;

template <class Wait>
auto awaiter_of(Wait wait) {
  if constexpr (is_task<Wait>) {
    return wait.operator co_await();
  } else {
    return wait;
  }
}

template <class Wait>
using awaiter_t = decltype(awaiter_of(std::declval<Wait>()));

/// What `co_await` gives for a task or one of the library's waits.
template <class Wait>
using awaited_t = decltype(std::declval<awaiter_t<Wait>&>().await_resume());

}  // namespace detail

/// A task, or one of the library's waits.
template <class Wait>
concept awaitable = detail::is_task<Wait> || requires(Wait wait) { wait.await_resume(); };

}  // namespace cotick
