#pragma once

#include <chrono>
#include <cstdint>

namespace cotick::detail {

/// Converts between the loop's ticks and those of a clock that has kept one speed since some tick.
///
/// It counts in binary fractions of a tick, so that the two directions agree exactly. Ticks that are too late to count
/// come out as `never`.
class timeline {
 public:
  /// Reads 0 on `loop_tick`, at speed 1.
  explicit timeline(std::int64_t loop_tick) noexcept : since_(loop_tick) {}

  /// The loop's tick on which the speed last changed.
  std::int64_t since() const noexcept { return since_; }

  /// The clock goes on from where it is on `loop_tick`.
  void change_speed(std::int64_t loop_tick, double speed) noexcept;

  /// Whether it was at the start of a tick of its own when the speed last changed.
  bool is_on_grid() const noexcept;

  std::int64_t tick_at(std::int64_t loop_tick) const noexcept;

  /// The earliest of its ticks that began on `loop_tick`, or the present one if none did. If the clock has stood still
  /// since an earlier tick of the loop, that one counts.
  std::int64_t first_tick_on(std::int64_t loop_tick) const noexcept;

  /// The first tick of the loop by which the clock has reached `tick`. The speed must not be 0.
  std::int64_t loop_tick_of(std::int64_t tick) const noexcept;

  /// The first tick by which `length` has passed on the clock, counted from when the loop had run for `elapsed`.
  std::int64_t tick_after(std::chrono::nanoseconds length, std::chrono::nanoseconds elapsed,
                          std::chrono::nanoseconds tick_length) const noexcept;

 private:
  __extension__ using fine_ticks = __int128;
  static constexpr int fraction_bits = 48;
  static constexpr std::int64_t one = std::int64_t{1} << fraction_bits;

  /// A speed such as 0.1 has no exact binary form, and is rounded up. Being ahead by this little counts as on time.
  static constexpr std::int64_t slack = one >> 20;

  static std::int64_t saturate(fine_ticks tick) noexcept;
  fine_ticks time_at(std::int64_t loop_tick) const noexcept { return start_ + fine_ticks{loop_tick - since_} * speed_; }

  std::int64_t since_;
  std::int64_t speed_ = one;
  std::int64_t first_tick_at_change_ = 0;
  fine_ticks start_ = 0;
};

}  // namespace cotick::detail
