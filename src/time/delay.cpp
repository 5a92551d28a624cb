#include <cotick/time/delay.hpp>

namespace cotick {

std::int64_t delay::deadline_by_precise_clock(detail::loop& home) const noexcept {
  const std::int64_t present = home.now();
  if (amount() == 0) return present;
  const std::int64_t end = detail::ticks_after(home.elapsed().count(), amount());
  return end == detail::loop::never ? end : (end - 1) / home.options().tick.count() + 1;
}

}  // namespace cotick
