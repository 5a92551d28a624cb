#pragma once

#include <functional>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include <cotick/cores/sendable.hpp>
#include <cotick/loop/loop.hpp>

namespace cotick {

/// Owns the value of a `finally`, and starts its function when destroyed.
///
/// It can be moved, also to another core as an argument of `move_to`, `call_on` or `post`; the value stays at one
/// address. It must be destroyed on a thread that runs a loop, which is where the function then runs.
template <class T>
class [[nodiscard("the function runs as soon as this is destroyed; keep it in a variable")]] kept {
 public:
  using starts_a_task = void;

  /// For `finally` alone. `last_task` owns `value`.
  kept(T& value, task<> last_task, std::source_location where) noexcept
      : value_(&value), last_task_(std::move(last_task)), where_(where) {}

  kept(kept&& other) noexcept
      : value_(std::exchange(other.value_, nullptr)), last_task_(std::move(other.last_task_)), where_(other.where_) {}
  kept& operator=(kept other) noexcept {
    std::swap(value_, other.value_);
    std::swap(last_task_, other.last_task_);
    std::swap(where_, other.where_);
    return *this;
  }
  ~kept() {
    if (value_ != nullptr) detail::start_finally(std::move(last_task_), where_);
  }

  T& operator*() const noexcept {
    if (value_ == nullptr) detail::misuse("the result of finally was used after it had been moved from");
    return *value_;
  }
  T* operator->() const noexcept { return std::addressof(**this); }

 private:
  T* value_;
  task<> last_task_;
  std::source_location where_;
};

namespace detail {

template <class Function, class T>
decltype(auto) invoke_with(Function& function, T& value) {
  if constexpr (std::invocable<Function&, T>) {
    return function(std::move(value));
  } else {
    return function(value);
  }
}

/// Nobody waits for the function, so an error that it returns would otherwise go unseen.
template <class Outcome>
void throw_if_error(const Outcome& outcome) {
  if constexpr (is_result<Outcome>) {
    if (!outcome) throw std::system_error(outcome.error());
  }
}

template <class T, class Function>
task<> run_finally(std::unique_ptr<T> value, Function function) {
  using returned = decltype(invoke_with(function, *value));
  if constexpr (std::is_void_v<returned>) {
    invoke_with(function, *value);
  } else if constexpr (!awaitable<returned>) {
    throw_if_error(invoke_with(function, *value));
  } else {
    returned body = invoke_with(function, *value);
    if constexpr (is_task<returned>) rename_running_task(body.location());
    if constexpr (std::is_void_v<awaited_t<returned>>) {
      co_await awaiter_of(std::move(body));
    } else {
      throw_if_error(co_await awaiter_of(std::move(body)));
    }
  }
  co_return;
}

}  // namespace detail

/// Owns `value`, and runs `function(value)` once the result is destroyed: however its task ends, by return, exception,
/// cancellation or shutdown. The function may be a coroutine. It runs as a task that no cancel reaches, and `run`
/// waits for it. An exception, or a `result` with an error, goes to the error hook.
///
/// It outlives the task, so as with `call_on` the function has no captures and the value no pointers or views.
template <class T, class Function>
auto finally(T value, Function function, std::source_location where = std::source_location::current()) {
  static_assert(detail::captures_nothing<Function>,
                "the function of a finally outlives its task, so it must have no captures; put what it needs in the "
                "value or in a core_local");
  static_assert(!detail::borrows<T>::value,
                "the value of a finally outlives its task, so it cannot be a pointer, a view or an object bound to a "
                "loop. Use an owning value such as std::string, or wrap it in cotick::vouch");
  using plain = std::remove_reference_t<decltype(detail::unwrap(value))>;
  auto owned = std::make_unique<plain>(std::move(detail::unwrap(value)));
  plain& place = *owned;
  return kept<plain>(place, detail::run_finally(std::move(owned), function), where);
}

}  // namespace cotick
