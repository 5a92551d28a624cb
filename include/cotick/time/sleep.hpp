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

class [[nodiscard("spare_time does nothing until it is awaited")]] spare_time_wait : public std::suspend_always {
 public:
  /// Work that has been begun goes in the other queue. Behind a crowd of newcomers it could time out, and be wasted.
  enum class for_work : std::uint8_t { fresh, begun };

  explicit spare_time_wait(for_work kind) noexcept : kind_(kind) {}

  void await_suspend(task_handle waiting) const {
    waiting->waits_for = wait_reason::turn;
    kind_ == for_work::fresh ? loop::current().run_in_spare_time(*waiting) : loop::current().run_as_leftover(*waiting);
  }

 private:
  for_work kind_;
};

inline spare_time_wait spare_time_to_go_on() noexcept { return spare_time_wait(spare_time_wait::for_work::begun); }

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

/// Resumes after the other work of a turn. Tasks that wait like this share a millisecond of each turn, first come,
/// first served. Await it before a costly step that a newcomer can cause, such as a handshake.
inline detail::spare_time_wait spare_time() noexcept {
  return detail::spare_time_wait(detail::spare_time_wait::for_work::fresh);
}

}  // namespace cotick
