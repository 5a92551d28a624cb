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
  const unsigned end = std::min(end_of(*head_), head_->begin + prefetch_distance);
  for (unsigned index = head_->begin; index < end; ++index) prefetch(head_->entries[index]);
}

void slot::prefetch_whole(const chunk* upcoming) noexcept {
  if (upcoming == nullptr) return;
  for (std::size_t offset = 0; offset < sizeof(chunk); offset += cache_line) {
    prefetch_line(reinterpret_cast<std::uintptr_t>(upcoming) + offset);
  }
}

slot::chunk& slot::chunk_of(wheel_node** entry) noexcept {
  return *reinterpret_cast<chunk*>(reinterpret_cast<std::uintptr_t>(entry) & ~(sizeof(chunk) - 1));
}

void slot::grow() {
  chunk* const last = cursor_ != nullptr ? &chunk_of(cursor_ - 1) : nullptr;
  auto* const added = new (block_pool::allocate(sizeof(chunk))) chunk(*this, last);
  (last != nullptr ? last->next : head_) = added;
  cursor_ = added->entries.data();
}

void slot::release(chunk& spent) noexcept {
  chunk* const previous = spent.previous;
  (previous != nullptr ? previous->next : head_) = spent.next;
  if (spent.next != nullptr) {
    spent.next->previous = previous;
    if (previous == nullptr) prefetch_whole(spent.next->next);
  } else {
    cursor_ = previous != nullptr ? previous->entries.data() + std::exchange(previous->end, chunk::capacity) : nullptr;
  }
  block_pool::release(&spent, sizeof(chunk));
}

void slot::erase(wheel_node& node) noexcept {
  wheel_node** const entry = std::exchange(node.entry_, nullptr);
  *entry = nullptr;
  chunk& holder = chunk_of(entry);
  slot& owner = *holder.owner;
  --owner.size_;
  ++holder.vacated;

  const auto is_sparse = [&owner](const chunk* part) {
    return part != nullptr && owner.live_in(*part) <= chunk::sparse;
  };
  if (owner.live_in(holder) == 0) return owner.release(holder);
  if (!is_sparse(&holder)) return;
  if (is_sparse(holder.previous)) return owner.merge(*holder.previous, holder);
  if (is_sparse(holder.next)) return owner.merge(holder, *holder.next);
}

void slot::merge(chunk& first, chunk& second) noexcept {
  const auto used = [this](chunk& part) { return std::span(part.entries).first(end_of(part)).subspan(part.begin); };
  const std::array parts{used(first), used(second)};
  first.begin = first.end = first.vacated = 0;
  for (const auto part : parts) {
    for (wheel_node* node : part) {
      if (node == nullptr) continue;
      node->entry_ = &first.entries[first.end++];
      *node->entry_ = node;
    }
  }
  release(second);
}

}  // namespace cotick::detail
