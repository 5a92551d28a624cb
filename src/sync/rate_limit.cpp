#include <cotick/sync/rate_limit.hpp>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <cotick/time/sleep.hpp>

namespace cotick {
namespace {

double ticks_to_earn(double tokens, double per_second) noexcept {
  return std::chrono::duration<double>(tokens / per_second) / tick_length();
}

}  // namespace

rate_limit::rate_limit(double per_second, double burst) : per_second_(per_second), burst_(burst) {
  const bool is_valid = per_second > 0 && burst > 0 && std::isfinite(per_second) && std::isfinite(burst);
  if (!is_valid) throw std::invalid_argument("the rate and the burst of a rate_limit must be positive and finite");
}

bool rate_limit::try_take(double amount) noexcept {
  if (time_until(amount) != 0) return false;
  charge(amount);
  return true;
}

task<> rate_limit::take(double amount) {
  while (!try_take(amount)) co_await sleep_for(time_until(amount));
}

void rate_limit::charge(double amount) noexcept {
  full_at_ = std::max(full_at_, static_cast<double>(now())) + ticks_to_earn(std::max(0.0, amount), per_second_);
}

void rate_limit::forgive_debt() noexcept {
  full_at_ = std::min(full_at_, static_cast<double>(now()) + ticks_to_earn(burst_, per_second_));
}

ticks rate_limit::time_until(double amount) const noexcept {
  constexpr double rounding_slack = 1e-6;
  constexpr double longest = 1e18;
  const double enough_at = full_at_ - ticks_to_earn(std::max(0.0, burst_ - amount), per_second_);
  const double left = std::ceil(enough_at - static_cast<double>(now()) - rounding_slack);
  return ticks{static_cast<std::int64_t>(std::clamp(left, 0.0, longest))};
}

}  // namespace cotick
