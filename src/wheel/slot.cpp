#include <cotick/wheel/slot.hpp>

#include <algorithm>
#include <span>
#include <utility>

namespace cotick::detail {

std::size_t slot::bytes_held() const noexcept {
  std::size_t bytes = 0;
  for (const chunk* each = head_; each != nullptr; each = each->next) bytes += sizeof(chunk);
  return bytes;
}

void slot::warm_up() const noexcept {
  if (head_ == nullptr) return;
  prefetch_whole(head_->next);
  const unsigned end = std::min<unsigned>(head_->end, head_->begin + prefetch_distance);
  for (unsigned index = head_->begin; index < end; ++index) prefetch(head_->entries[index]);
}

void slot::prefetch_whole(const chunk* upcoming) noexcept {
  if (upcoming == nullptr) return;
  for (std::size_t offset = 0; offset < sizeof(chunk); offset += cache_line) {
    prefetch_line(reinterpret_cast<std::uintptr_t>(upcoming) + offset);
  }
}

void slot::grow() {
  auto* added = new (block_pool::allocate(sizeof(chunk))) chunk(*this, tail_);
  (tail_ != nullptr ? tail_->next : head_) = added;
  tail_ = added;
}

void slot::release(chunk& spent) noexcept {
  if (&spent == head_ && spent.next != nullptr) prefetch_whole(spent.next->next);
  (spent.previous != nullptr ? spent.previous->next : head_) = spent.next;
  (spent.next != nullptr ? spent.next->previous : tail_) = spent.previous;
  block_pool::release(&spent, sizeof(chunk));
}

void slot::erase(wheel_node& node) noexcept {
  wheel_node** const entry = std::exchange(node.entry_, nullptr);
  *entry = nullptr;
  chunk& holder = *reinterpret_cast<chunk*>(reinterpret_cast<std::uintptr_t>(entry) & ~(sizeof(chunk) - 1));
  slot& owner = *holder.owner;
  --owner.size_;

  if (--holder.live == 0) return owner.release(holder);
  if (holder.live > chunk::sparse) return;
  if (holder.previous != nullptr && holder.previous->live <= chunk::sparse) {
    owner.merge(*holder.previous, holder);
  } else if (holder.next != nullptr && holder.next->live <= chunk::sparse) {
    owner.merge(holder, *holder.next);
  }
}

void slot::merge(chunk& first, chunk& second) noexcept {
  const auto used = [](chunk& part) { return std::span(part.entries).first(part.end).subspan(part.begin); };
  const std::array parts{used(first), used(second)};
  first.begin = first.end = 0;
  for (const auto part : parts) {
    for (wheel_node* node : part) {
      if (node != nullptr) first.append(*node);
    }
  }
  first.live = first.end;
  release(second);
}

}  // namespace cotick::detail
