#pragma once

#include <cstdint>

#include <cotick/time/delay.hpp>

namespace cotick {

class game_clock;

namespace detail {

class seat;

/// A job that runs on a tick of a game clock, or of the loop if it has no clock. Timers, tickers and the sleeps of a
/// clock are all alarms.
class alarm : public wide_proxy_job {
 public:
  alarm(function ring, game_clock* clock) noexcept : wide_proxy_job(ring) { context = clock; }
  ~alarm() { disarm(); }

  game_clock* clock() const noexcept { return static_cast<game_clock*>(context); }
  bool armed() const noexcept { return own_seat() != nullptr || pending(); }

  /// Ticks are those of the alarm's own clock.
  std::int64_t due() const noexcept { return own_seat() != nullptr ? due_ : deadline(); }

  /// It must not be armed, and the loop's `now` must have been called in this step.
  void arm(loop& home, std::int64_t tick);

  void disarm() noexcept {
    if (armed()) disarm_slowly();
  }

  /// The cheap way to arm a pending alarm anew, touching only its node. Returns false if it does not apply.
  bool try_restart(delay length) {
    loop& home = loop::current();
    if (home_id_ != home.id() || !restarts_in_place) [[unlikely]]
      return false;
    home.reschedule(*this, length.deadline(home));
    return true;
  }

  bool was_ever_armed() const noexcept { return home_id_ != 0; }

  bool restarts_in_place : 1 = false;

 protected:
  /// The job's function asks this first. If it gives false, the clock has taken the alarm back, and itself calls the
  /// function again at the right moment. That may have happened already, so the alarm may be gone.
  bool may_ring();

  bool rings_if_clock_ends_ : 1 = false;
  bool clock_ended_ : 1 = false;

 private:
  friend game_clock;

  /// In its clock's roster. Null if it is idle, or has no clock.
  seat* own_seat() const noexcept { return static_cast<seat*>(cell); }
  void disarm_slowly() noexcept;

  std::uint32_t home_id_ = 0;
  std::int64_t due_ = 0;
  std::uint64_t order_ = 0;
};

}  // namespace detail
}  // namespace cotick
