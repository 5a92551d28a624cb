#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <cotick/loop/loop.hpp>

namespace cotick {

/// The tick that has begun: 0 when the loop starts.
inline std::int64_t now() noexcept { return detail::loop::current().now(); }

/// How long a tick of this loop lasts.
inline std::chrono::nanoseconds tick_length() noexcept { return detail::loop::current().options().tick; }

/// A number of ticks, as a delay.
struct ticks {
  constexpr explicit ticks(std::int64_t number = 0) noexcept : count(number) {}
  constexpr operator std::int64_t() const noexcept { return count; }

  std::int64_t count;
};

/// How long to wait: `ticks{n}` or any `std::chrono` duration.
///
/// Ticks count from `now()`. A duration ends on the first tick at or after the precise time plus the duration, so it
/// is never cut short. Zero or less means the next turn of the loop; what is too long to count means never.
class delay {
 public:
  constexpr delay(ticks length) noexcept : packed_(std::max<std::int64_t>(length.count, 0)) {}

  template <class Rep, class Period>
  constexpr delay(std::chrono::duration<Rep, Period> length) noexcept : packed_(~to_nanoseconds(length)) {}

  constexpr bool in_ticks() const noexcept { return packed_ >= 0; }
  /// Ticks or nanoseconds, and never negative.
  constexpr std::int64_t amount() const noexcept { return in_ticks() ? packed_ : ~packed_; }

  /// The tick of `home` on which it ends if it begins now.
  std::int64_t deadline(detail::loop& home) const noexcept {
    if (in_ticks()) return detail::ticks_after(home.now(), packed_);
    // Begun anywhere inside a tick, a whole number of ticks ends inside the tick that many later.
    const std::int64_t tick_ns = home.options().tick.count();
    if (home.is_quiet() && amount() % tick_ns == 0 && amount() != 0) return home.last_tick() + amount() / tick_ns + 1;
    return deadline_by_precise_clock(home);
  }

 private:
  std::int64_t deadline_by_precise_clock(detail::loop& home) const noexcept;

  template <class Rep, class Period>
  static constexpr std::int64_t to_nanoseconds(std::chrono::duration<Rep, Period> length) noexcept {
    constexpr std::chrono::duration<double> longest = std::chrono::years{290};
    const std::chrono::duration<double> rough = length;
    if (rough.count() <= 0) return 0;
    if (!(rough < longest)) return detail::loop::never;
    // 0.07 is a hair more than 7/100, and must not cost a whole tick.
    if constexpr (std::is_floating_point_v<Rep>) return std::chrono::round<std::chrono::nanoseconds>(length).count();
    return std::chrono::ceil<std::chrono::nanoseconds>(length).count();
  }

  std::int64_t packed_;  // Ticks, or the complement of nanoseconds: one word, as it sits in every sleeper's frame.
};

}  // namespace cotick
