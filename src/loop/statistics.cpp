#include <cotick/loop/statistics.hpp>

#include <algorithm>
#include <numeric>

#include <cotick/loop/loop.hpp>

namespace cotick {

void histogram::record(std::chrono::nanoseconds value) noexcept {
  const std::int64_t value_us = std::chrono::ceil<std::chrono::microseconds>(value).count();
  ++buckets[static_cast<std::size_t>(std::ranges::lower_bound(bounds_us, value_us) - bounds_us.begin())];
  sum += value;
}

std::uint64_t histogram::count() const noexcept { return std::reduce(buckets.begin(), buckets.end()); }

std::chrono::microseconds histogram::quantile(double share) const noexcept {
  const double rank = share * static_cast<double>(count());
  std::uint64_t seen = 0;
  for (std::size_t index = 0; index < bounds_us.size(); ++index) {
    seen += buckets[index];
    if (static_cast<double>(seen) >= rank) return std::chrono::microseconds{bounds_us[index]};
  }
  return std::chrono::microseconds{2 * bounds_us.back()};
}

histogram histogram::since(const histogram& earlier) const noexcept {
  histogram difference{.sum = sum - earlier.sum};
  std::ranges::transform(buckets, earlier.buckets, difference.buckets.begin(), std::minus{});
  return difference;
}

std::string_view to_string(disconnect_reason reason) noexcept {
  constexpr std::array<std::string_view, disconnect_reason_count> names{
      "closed",         "peer_closed",     "network_error",   "outbox_full", "peer_stalled",
      "protocol_error", "burst_too_large", "message_stalled", "over_budget", "peer_vanished"};
  return names[static_cast<std::size_t>(reason)];
}

double loop_statistics::busy_share() const noexcept {
  return uptime.count() > 0 ? std::min(1.0, std::chrono::duration<double>(busy) / uptime) : 0;
}

loop_statistics statistics() { return detail::loop::current().statistics(); }

}  // namespace cotick
