#pragma once

#include <cstddef>
#include <cstdint>

#include <cotick/task/task.hpp>

namespace cotick {

/// The one way to park a task until something happens. Channels, locks and sockets are built on it, and so can yours.
///
/// Waiters are served first come, first served. One that is cancelled leaves the line, and if it had been
/// woken, the next one is woken in its place. Destroying the queue wakes everyone.
class wait_queue {
 public:
  using bound_to_loop = void;

  /// A place in line, and the base of an awaiter. The awaiter adds an `await_ready` that returns `may_pass(...)`,
  /// and an `await_resume` that calls `leave()` and only then takes its value.
  class ticket : detail::list_node {
   public:
    using waits_by_job = void;

    ticket(wait_queue& queue, wait_reason reason) noexcept : queue_(&queue), reason_(reason) {}
    ticket(ticket&& other) noexcept
        : list_node(), queue_(other.queue_), reason_(other.reason_), satisfied_(other.satisfied_) {}
    ticket& operator=(ticket&&) = delete;
    ~ticket() {
      if (linked()) queue_->abandon(*this);
    }

    void await_suspend(detail::waiter task) { queue_->enter(*this, *task); }

   protected:
    /// Whether to go on without suspending. A ticket that is `satisfied` but must give way to other tasks is woken
    /// at once, and counts in `woken()` like any other.
    bool may_pass(bool satisfied) noexcept {
      satisfied_ = satisfied;
      return satisfied && detail::scheduler::current().spend_fuel();
    }

    /// Leaves the line. Returns false if the queue has been destroyed.
    bool leave() noexcept {
      if (linked()) queue_->remove(*this);
      return queue_ != nullptr;
    }

   private:
    friend wait_queue;
    friend detail::list<ticket>;

    wait_queue* queue_;
    detail::job* task_ = nullptr;
    wait_reason reason_;
    bool woken_ = false;
    bool satisfied_ = false;
  };

  class [[nodiscard]] plain_wait : public ticket {
   public:
    plain_wait(wait_queue& queue, wait_reason reason, bool satisfied) noexcept : ticket(queue, reason) {
      satisfied_ = satisfied;
    }
    bool await_ready() noexcept { return may_pass(satisfied_); }
    bool await_resume() noexcept { return leave(); }
  };

  /// Whether the wake-up of a cancelled waiter passes to the next one. It should if it stands for an item or a permit.
  enum class hand_over : std::uint8_t { to_next, never };

  wait_queue() = default;
  explicit wait_queue(hand_over rule) noexcept : hands_over_(rule == hand_over::to_next) {}
  wait_queue(const wait_queue&) = delete;
  wait_queue& operator=(const wait_queue&) = delete;
  ~wait_queue() {
    if (!line_.empty()) dismiss();
  }

  /// Parks the task until it is woken. Gives false if that was because the queue was destroyed.
  plain_wait wait(wait_reason reason = wait_reason::other) noexcept { return {*this, reason, false}; }

  /// The same, but if `satisfied` it only gives way to other tasks now and then, as every wait of the library does.
  plain_wait wait_unless(bool satisfied, wait_reason reason = wait_reason::other) noexcept {
    return {*this, reason, satisfied};
  }

  /// Wakes the longest waiter, and returns whether there was one. It runs later, never inside this call.
  bool wake_one() {
    if (!has_waiters()) return false;
    wake_first();
    return true;
  }

  void wake_all() {
    while (has_waiters()) wake_first();
  }

  bool has_waiters() const noexcept { return first_waiting_ != nullptr; }

  /// How many tasks have been woken but have not run yet. Keep an item or a permit aside for each.
  std::size_t woken() const noexcept { return woken_; }

  /// True when nobody waits and nobody has been woken.
  bool idle() const noexcept { return line_.empty(); }

 private:
  void enter(ticket& entering, detail::job& task);
  void wake_first();
  void wake(ticket& chosen);
  void abandon(ticket& leaving);
  void dismiss();

  void remove(ticket& leaving) noexcept {
    if (leaving.woken_) --woken_;
    if (&leaving == first_waiting_) first_waiting_ = line_.after(leaving);
    leaving.unlink();
  }

  detail::list<ticket> line_;  // The woken, then the waiting.
  ticket* first_waiting_ = nullptr;
  std::uint32_t home_id_ = 0;
  std::uint32_t woken_ : 31 = 0;
  bool hands_over_ : 1 = true;
};

}  // namespace cotick
