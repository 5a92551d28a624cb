#pragma once

#include <coroutine>
#include <cstdint>

#include <cotick/time/delay.hpp>

namespace cotick {
namespace detail {

struct at_tick {
  std::int64_t tick;
};

/// A sleeping task waits in the wheel itself, so all that this adds to its frame is `When`.
template <class When>
class [[nodiscard("a sleep does nothing until it is awaited")]] sleep_wait : public std::suspend_always {
 public:
  using waits_by_job = void;

  explicit sleep_wait(When when) noexcept : when_(when) {}

  void await_suspend(waiter sleeper) const {
    loop& home = loop::current();
    if constexpr (std::is_same_v<When, ticks>) {
      home.sleep_ticks(*sleeper, when_.count);
    } else if constexpr (std::is_same_v<When, at_tick>) {
      home.now();
      home.sleep_until(*sleeper, when_.tick);
    } else {
      home.sleep_until(*sleeper, when_.deadline(home));
    }
  }

 private:
  When when_;
};

}  // namespace detail

/// Resumes on the tick `now() + count`. For a count of zero or less, on the next turn, after I/O has been polled.
///
/// Sleeps and timers that are due on one tick fire in the order in which they were armed.
inline detail::sleep_wait<ticks> sleep_ticks(std::int64_t count) noexcept {
  return detail::sleep_wait<ticks>(ticks{count});
}

/// Resumes on `tick`, or on the next turn if that has come.
inline detail::sleep_wait<detail::at_tick> sleep_until(std::int64_t tick) noexcept {
  return detail::sleep_wait<detail::at_tick>({tick});
}

inline detail::sleep_wait<delay> sleep_for(delay length) noexcept { return detail::sleep_wait<delay>(length); }

/// Lets sockets, timers and other tasks have a turn.
inline detail::sleep_wait<ticks> yield() noexcept { return sleep_ticks(0); }

}  // namespace cotick
