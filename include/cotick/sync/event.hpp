#pragma once

#include <cotick/base/result.hpp>
#include <cotick/task/wait_queue.hpp>

namespace cotick {

/// A flag that tasks of one loop can wait for.
class event {
 public:
  using bound_to_loop = void;

  class [[nodiscard]] set_wait : public wait_queue::ticket {
   public:
    explicit set_wait(event& awaited) noexcept : ticket(awaited.waiters_, wait_reason::event), event_(&awaited) {}

    bool await_ready() noexcept { return may_pass(event_->set_); }
    result<> await_resume() noexcept { return leave() ? result<>{} : errc::closed; }

   private:
    event* event_;
  };

  /// Wakes every waiter, and lets later ones pass until `reset`.
  void set() {
    set_ = true;
    waiters_.wake_all();
  }

  /// Tasks that `set` has woken still run.
  void reset() noexcept { set_ = false; }

  bool is_set() const noexcept { return set_; }

  /// Waits until the event is set. Gives `errc::closed` if it is destroyed first.
  set_wait wait() noexcept { return set_wait(*this); }

 private:
  wait_queue waiters_{wait_queue::hand_over::never};
  bool set_ = false;
};

}  // namespace cotick
