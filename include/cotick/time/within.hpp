#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <cotick/base/result.hpp>
#include <cotick/time/delay.hpp>

namespace cotick {
namespace detail {

/// Resumes a waiting task when its time is up.
class timeout : proxy_job {
 public:
  explicit timeout(delay limit) noexcept : proxy_job(come_due), limit_(limit) {}
  timeout(timeout&& other) noexcept : timeout(other.limit_) {}

  void start(task_base& waiting) {
    loop& home = loop::current();
    stand_for(waiting);
    home.schedule_timeout(*this, limit_.deadline(home));
  }

  /// Returns whether the time ran out. If so, what the task was waiting for has been interrupted.
  bool stop() noexcept {
    cancel();
    if (!expired_) return false;
    scheduler::current().interrupt(target_task());
    return true;
  }

 private:
  static void come_due(callback_job& job) {
    auto& self = static_cast<timeout&>(job);
    self.expired_ = true;
    scheduler::current().resume(self.target_task());
  }

  bool expired_ = false;
  delay limit_;
};

// NOLINTBEGIN(*-unchecked-optional-access): `inner_` is emptied only as the wait ends.
template <class Wait>
class [[nodiscard("within does nothing until it is awaited")]] within_wait {
 public:
  within_wait(delay limit, Wait wait) : timeout_(limit), inner_(awaiter_of(std::move(wait))) {}

  bool await_ready() { return inner_->await_ready(); }

  void await_suspend(task_handle waiting) {
    timeout_.start(*waiting);
    inner_->await_suspend(waiting);
  }

  as_result<awaited_t<Wait>> await_resume() {
    if (timeout_.stop()) {
      inner_.reset();
      return errc::timed_out;
    }
    if constexpr (std::is_void_v<awaited_t<Wait>>) {
      inner_->await_resume();
      return {};
    } else if constexpr (is_result<awaited_t<Wait>>) {
      return inner_->await_resume();
    } else {
      return {std::in_place, inner_->await_resume()};
    }
  }

 private:
  timeout timeout_;
  std::optional<awaiter_t<Wait>> inner_;
};
// NOLINTEND(*-unchecked-optional-access)

}  // namespace detail

/// Awaits a task or a wait for at most `limit`, and gives `result<T>`: its value, its error or `errc::timed_out`.
///
/// A wait that times out has consumed nothing; a task that times out is cancelled. On a tie, data beats the timeout.
template <awaitable Wait>
detail::within_wait<Wait> within(delay limit, Wait wait) {
  return {limit, std::move(wait)};
}

}  // namespace cotick
