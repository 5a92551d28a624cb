#include <cotick/wheel/slot.hpp>

#include <algorithm>
#include <utility>

namespace cotick::detail {

std::size_t slot::bytes_held() const noexcept {
  if (empty()) return 0;
  std::size_t bytes = 0;
  for (const chunk* each = &chunk_of(front_); each != nullptr; each = each->next) bytes += sizeof(chunk);
  return bytes;
}

std::span<slot::entry> slot::used_part(chunk& part) const noexcept {
  return {part.previous != nullptr ? part.begin() : front_, part.next != nullptr ? part.end() : back_};
}

std::size_t slot::peek(std::span<const wheel_node*> nodes) const noexcept {
  std::size_t count = 0;
  for (chunk* part = empty() ? nullptr : &chunk_of(front_); part != nullptr && count < nodes.size();
       part = part->next) {
    const std::span<entry> entries = used_part(*part);
    const std::size_t taken = std::min(entries.size(), nodes.size() - count);
    std::ranges::copy(entries.first(taken), nodes.subspan(count).begin());
    count += taken;
  }
  return count;
}

void slot::warm_up() const noexcept {
  if (empty()) return;
  chunk& first = chunk_of(front_);
  const std::span<entry> entries = used_part(first);
  for (const wheel_node* node : entries.first(std::min(entries.size(), prefetch_distance))) prefetch(node);
  prefetch_start(first.next);
}

/// Once reading is under way, the processor's own prefetcher fetches the rest of the chunk.
void slot::prefetch_start(const chunk* upcoming) noexcept {
  constexpr std::size_t lines = 4;
  if (upcoming == nullptr) return;
  for (std::size_t line = 0; line < lines; ++line) prefetch_line(address_of(upcoming) + line * cache_line);
}

void slot::grow() {
  chunk* const last = back_ != nullptr ? &chunk_of(back_ - 1) : nullptr;
  auto* const added = new (block_pool::allocate(sizeof(chunk))) chunk(*this, last);
  back_ = added->begin();
  if (last != nullptr) {
    last->next = added;
  } else {
    front_ = back_;
  }
}

/// After the front has moved on by one, takes it to the next live entry.
void slot::find_front() noexcept {
  if (chunk& left_behind = chunk_of(front_ - 1); live_in(left_behind) == 0) release(left_behind);
  if (empty()) return;
  for (chunk& first = chunk_of(front_); *front_ == nullptr; ++front_) --first.holes;
}

void slot::release(chunk& spent) noexcept {
  chunk* const previous = spent.previous;
  chunk* const next = spent.next;
  if (next != nullptr) {
    next->previous = previous;
  } else {
    back_ = previous != nullptr ? previous->end() : nullptr;
  }
  if (previous != nullptr) {
    previous->next = next;
  } else if (next != nullptr) {
    front_ = next->begin();
    prefetch_start(next->next);
  }
  block_pool::release(&spent, sizeof(chunk));
}

void slot::erase(wheel_node& node) noexcept {
  chunk& holder = chunk_of(node.entry_);
  slot& owner = *holder.owner;
  if (node.entry_ == owner.front_) return void(owner.pop());
  *std::exchange(node.entry_, nullptr) = nullptr;
  --owner.size_;
  ++holder.holes;

  const auto is_sparse = [&owner](chunk* part) { return part != nullptr && owner.live_in(*part) <= chunk::sparse; };
  if (owner.live_in(holder) == 0) return owner.release(holder);
  if (!is_sparse(&holder)) return;
  if (is_sparse(holder.previous)) return owner.merge(*holder.previous, holder);
  if (is_sparse(holder.next)) return owner.merge(holder, *holder.next);
}

void slot::merge(chunk& first, chunk& second) noexcept {
  entry* place = first.begin();
  for (const std::span<entry> part : {used_part(first), used_part(second)}) {
    for (wheel_node* node : part) {
      if (node == nullptr) continue;
      node->entry_ = place;
      *place++ = node;
    }
  }
  release(second);
  if (first.previous == nullptr) front_ = first.begin();
  if (first.next == nullptr) back_ = place;
  const std::span<entry> rest(place, first.next != nullptr ? first.end() : place);
  std::ranges::fill(rest, nullptr);
  first.holes = rest.size();
}

}  // namespace cotick::detail
