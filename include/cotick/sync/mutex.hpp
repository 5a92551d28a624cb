#pragma once

#include <optional>

#include <cotick/sync/semaphore.hpp>

namespace cotick {

/// Lets one task of a loop at a time through a section that contains a `co_await`. First come, first served.
///
/// Code with no `co_await` in it needs no lock. It is not recursive, and not for use between threads.
class mutex {
 public:
  using bound_to_loop = void;

  /// Unlocks when destroyed or released.
  using guard = semaphore::permit;

  /// Waits for the lock. Throws `std::system_error` if the mutex is destroyed first.
  semaphore::permit_wait lock() noexcept { return {turn_, wait_reason::lock}; }

  std::optional<guard> try_lock() noexcept { return turn_.try_acquire(); }

  bool locked() const noexcept { return turn_.available() == 0; }

 private:
  semaphore turn_{1};
};

}  // namespace cotick
