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
    struct holding {
      std::size_t bytes;
      std::size_t place;  // It decides a tie, which in a simulation an address must not.
      loop_resource* holder;
    };
    std::vector<holding> all;
    holders_.for_each([&](loop_resource& each) { all.push_back({each.bytes_held(), all.size(), &each}); });
    std::ranges::sort(all, std::greater{}, [](const holding& each) { return std::pair(each.bytes, each.place); });
    for (auto next = all.begin(); held > total - 2 * margin; held -= next++->bytes) next->holder->on_over_budget();
  }
  room_ = total_ - std::min(held, total_);
  counted_at_ = buffer_bytes_taken;
}

}  // namespace cotick::detail
