#pragma once

#include <cotick/task/task.hpp>
#include <cotick/time/delay.hpp>

namespace cotick {

/// A token bucket on the loop's ticks. It starts full, holds up to `burst` tokens, and refills at a steady rate.
///
/// It has no timer, and is three numbers in size, so every player can have several.
class rate_limit {
 public:
  /// Throws `std::invalid_argument` unless both are positive and finite.
  rate_limit(double per_second, double burst);

  /// Takes `amount` if it is there. More than `burst` can be taken from a full bucket, which is then in debt.
  [[nodiscard]] bool try_take(double amount = 1) noexcept;

  /// Waits until `try_take` succeeds. Tasks that wait together are served in no set order.
  task<> take(double amount = 1);

  /// Takes `amount` whether or not it is there, for a cost that is known only afterwards.
  void charge(double amount) noexcept;

  /// Empties a bucket that is in debt.
  void forgive_debt() noexcept;

  /// How long until `try_take(amount)` would succeed. Zero if it would now.
  ticks time_until(double amount = 1) const noexcept;

 private:
  double per_second_;
  double burst_;
  double full_at_ = 0;  // In ticks, with a fraction.
};

}  // namespace cotick
