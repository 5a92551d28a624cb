#pragma once

#include <functional>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include <cotick/base/result.hpp>
#include <cotick/cores/sendable.hpp>
#include <cotick/loop/obligation.hpp>
#include <cotick/task/task_group.hpp>

namespace cotick {

/// Owns the value of a `finally`, and starts its function when destroyed.
///
/// It can be moved, also to another core as an argument of `move_to`, `call_on` or `post`; the value stays at one
/// address. It must be destroyed on a thread that runs a loop, which is where the function then runs.
template <class T>
class [[nodiscard("the function runs as soon as this is destroyed; keep it in a variable")]] kept {
 public:
  using starts_a_task = void;

  /// For `finally` alone. `duty` owns `value`.
  kept(T& value, std::shared_ptr<detail::obligation> duty) : value_(std::addressof(value)), duty_(std::move(duty)) {
    duty_->open();
  }

  kept(kept&& other) noexcept : value_(other.value_), duty_(std::move(other.duty_)) {
    if (duty_ != nullptr) duty_->claim();
  }
  kept& operator=(kept other) noexcept {
    std::swap(value_, other.value_);
    std::swap(duty_, other.duty_);
    return *this;
  }
  ~kept() {
    if (duty_ != nullptr) duty_->meet();
  }

  T& operator*() const noexcept {
    if (duty_ == nullptr) detail::misuse("the result of finally was used after it had been moved from");
    duty_->claim();
    return *value_;
  }
  T* operator->() const noexcept { return std::addressof(**this); }

 private:
  T* value_;
  std::shared_ptr<detail::obligation> duty_;
};

namespace detail {

template <class Function, class T>
decltype(auto) invoke_with(Function& function, T& value) {
  if constexpr (std::invocable<Function&, T>) {
    return std::invoke(function, std::move(value));
  } else {
    return std::invoke(function, value);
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
class typed_obligation final : public obligation {
 public:
  typed_obligation(T&& held, Function function, std::source_location where)
      : obligation(where), value(std::move(held)), function_(function) {}

  T value;

 private:
  task<> make_task() override { return run(shared_from_this()); }

  task<> run([[maybe_unused]] std::shared_ptr<obligation> keep_alive) {
    using returned = decltype(invoke_with(function_, value));
    if constexpr (std::is_void_v<returned>) {
      invoke_with(function_, value);
    } else if constexpr (!awaitable<returned>) {
      throw_if_error(invoke_with(function_, value));
    } else {
      returned body = invoke_with(function_, value);
      if constexpr (is_task<returned>) rename_running_task(body.location());
      if constexpr (std::is_void_v<awaited_t<returned>>) {
        co_await awaiter_of(std::move(body));
      } else {
        throw_if_error(co_await awaiter_of(std::move(body)));
      }
    }
    co_return;
  }

  Function function_;
};

}  // namespace detail

/// Owns `value`, and runs `function(value)` once the result is destroyed: however its task ends, by return, exception,
/// cancellation or shutdown. The function may be a coroutine. It starts before any other task goes on, no cancel
/// reaches it, and `run` waits for it. An exception, or a `result` with an error, goes to the error hook.
///
/// It outlives the task, so as with `call_on` the function has no captures and the value no pointers or views.
template <class T, class Function>
auto finally(T value, Function function, std::source_location where = std::source_location::current()) {
  static_assert(detail::captures_nothing<Function> || std::is_member_function_pointer_v<Function>,
                "the function of a finally outlives its task, so it must have no captures; put what it needs in the "
                "value or in a core_local");
  static_assert(!detail::borrows<T>::value,
                "the value of a finally outlives its task, so it cannot be a pointer, a view or an object bound to a "
                "loop. Use an owning value such as std::string, or wrap it in cotick::vouch");
  using plain = std::remove_reference_t<decltype(detail::unwrap(value))>;
  auto duty =
      std::make_shared<detail::typed_obligation<plain, Function>>(std::move(detail::unwrap(value)), function, where);
  plain& place = duty->value;
  return kept<plain>(place, std::move(duty));
}

}  // namespace cotick
