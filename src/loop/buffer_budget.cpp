#include <cotick/loop/buffer_budget.hpp>

#include <algorithm>
#include <functional>
#include <vector>

namespace cotick::detail {

std::size_t buffer_budget::bytes_held() const noexcept {
  std::size_t sum = 0;
  holders_.for_each([&](const loop_resource& each) { sum += each.bytes_held(); });
  return sum;
}

void buffer_budget::enforce(std::size_t total) {
  // Acting a little early, and freeing a little more, keeps the counts apart.
  const std::size_t margin = total / 16;
  std::size_t held = bytes_held();
  if (held > total - margin) {
    using holding = std::pair<std::size_t, loop_resource*>;
    std::vector<holding> largest_first;
    holders_.for_each([&](loop_resource& each) { largest_first.emplace_back(each.bytes_held(), &each); });
    // Stable, so that addresses do not decide a tie in a simulation.
    std::ranges::stable_sort(largest_first, std::greater{}, &holding::first);
    for (auto next = largest_first.begin(); held > total - 2 * margin; held -= next++->first)
      next->second->on_over_budget();
  }
  room_ = total_ - std::min(held, total_);
  counted_at_ = buffer_bytes_taken;
}

}  // namespace cotick::detail
