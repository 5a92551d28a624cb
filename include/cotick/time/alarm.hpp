#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include <cotick/time/delay.hpp>

namespace cotick {

class game_clock;

namespace detail {

class alarm;

/// By tick, and then in the order armed.
using alarm_key = std::pair<std::int64_t, std::uint64_t>;
using sorted_alarms = std::map<alarm_key, alarm*, std::less<>, pool_allocator<std::pair<const alarm_key, alarm*>>>;

/// A job that runs on a tick of a game clock, or of the loop if it has no clock. Timers, tickers and the sleeps of a
/// clock are all alarms.
class alarm : public proxy_job {
 public:
  alarm(function ring, game_clock* clock) noexcept : proxy_job(ring) { context = clock; }
  ~alarm() { disarm(); }

  game_clock* clock() const noexcept { return static_cast<game_clock*>(context); }
  bool armed() const noexcept { return place_ != place::loop || pending(); }

  /// Ticks are those of the alarm's own clock.
  std::int64_t due() const noexcept { return place_ != place::loop ? due_ : deadline(); }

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
  /// The job's function asks this first. If the clock has changed speed since the alarm was filed, it takes the alarm
  /// back to run it later, and this returns false.
  bool may_ring();

  bool rings_if_clock_ends_ : 1 = false;
  bool clock_ended_ : 1 = false;

 private:
  friend game_clock;

  enum class place : std::uint8_t {
    loop,    ///< Its clock does not know of it: it is idle, or has no clock.
    filed,   ///< In the loop's wheel, and in its clock's roster.
    sorted,  ///< In its clock's map.
  };

  void disarm_slowly() noexcept;

  place place_ : 2 = place::loop;
  std::uint32_t home_id_ = 0;
  std::int64_t due_ = 0;
  std::uint64_t order_ = 0;
  std::uint32_t seat_ = 0;  // In the roster.
};

}  // namespace detail
}  // namespace cotick
