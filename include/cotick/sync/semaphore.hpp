#pragma once

#include <cstddef>
#include <optional>
#include <system_error>

#include <cotick/base/error.hpp>
#include <cotick/task/wait_queue.hpp>

namespace cotick {

/// Limits how many tasks of one loop do something at once. First come, first served.
class semaphore {
 public:
  using bound_to_loop = void;

  /// Gives its place back when destroyed, so a task that is cancelled cannot keep it.
  class [[nodiscard("the permit is given back as soon as it is destroyed")]] permit : detail::list_node {
   public:
    using bound_to_loop = void;

    permit(permit&& other) noexcept = default;
    permit& operator=(permit&& other) noexcept {
      if (this == &other) return *this;
      release();
      source_ = other.source_;
      list_node::operator=(std::move(other));
      return *this;
    }
    ~permit() { release(); }

    /// Gives it back early.
    void release() noexcept {
      if (!linked()) return;
      unlink();
      source_->add_permits(1);
    }

    /// Uses it up, for a semaphore that counts events.
    void forget() noexcept { unlink(); }

   private:
    friend semaphore;
    friend detail::list<permit>;

    explicit permit(semaphore& source) noexcept : source_(&source) {
      --source.permits_;
      source.held_.push_back(*this);
    }

    semaphore* source_;
  };

  class [[nodiscard]] permit_wait : public wait_queue::ticket {
   public:
    permit_wait(semaphore& source, wait_reason reason) noexcept : ticket(source.waiters_, reason), source_(&source) {}

    bool await_ready() noexcept { return may_pass(source_->available() > 0); }
    permit await_resume() {
      // Going on would let the task into a section that nothing guards any more.
      if (!leave())
        throw std::system_error(errc::closed, "a mutex or semaphore was destroyed while a task waited for it");
      return permit(*source_);
    }

   private:
    semaphore* source_;
  };

  explicit semaphore(std::size_t permits) noexcept : permits_(permits) {}

  /// Waits for a permit. Throws `std::system_error` if the semaphore is destroyed first.
  permit_wait acquire() noexcept { return {*this, wait_reason::permit}; }

  std::optional<permit> try_acquire() noexcept {
    if (available() == 0) return std::nullopt;
    return permit(*this);
  }

  void add_permits(std::size_t count) {
    permits_ += count;
    while (available() > 0 && waiters_.wake_one()) {
    }
  }

  std::size_t available() const noexcept { return permits_ - waiters_.woken(); }

 private:
  std::size_t permits_;
  wait_queue waiters_;
  detail::list<permit> held_;  // So that a permit may outlive the semaphore.
};

}  // namespace cotick
