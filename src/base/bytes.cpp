#include <cotick/base/bytes.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <new>

#include "base/sanitizer.hpp"

namespace cotick {

/// Spent blocks of this thread, by capacity. They come from `operator new`, so a buffer may change threads.
class byte_buffer::cache {
 public:
  static block* take(std::size_t least_capacity) {
    const std::size_t capacity = std::bit_ceil(std::max(least_capacity, smallest_capacity));
    detail::buffer_bytes_taken += capacity;
    block*& first = list_of(capacity);
    if (first == nullptr) return new (::operator new(sizeof(block) + capacity)) block{capacity, 0, 0, {1}};
    cached_bytes -= capacity;
    block* const reused = std::exchange(first, first->next_cached);
    reused->begin = reused->end = 0;
    reused->holders = 1;
    return reused;
  }

  static void put(block* spent) noexcept {
    static thread_local const cache emptied_at_thread_exit;
    if (cached_bytes + spent->capacity > most_cached_bytes || detail::under_address_sanitizer())
      return ::operator delete(spent);
    cached_bytes += spent->capacity;
    spent->next_cached = std::exchange(list_of(spent->capacity), spent);
  }

  ~cache() {
    for (block*& first : lists) {
      while (first != nullptr) ::operator delete(std::exchange(first, first->next_cached));
    }
    cached_bytes = most_cached_bytes;  // Buffers destroyed later still go straight back to the heap.
  }

 private:
  static constexpr std::size_t smallest_capacity = 256;
  static constexpr std::size_t most_cached_bytes = std::size_t{32} << 20;

  static block*& list_of(std::size_t capacity) noexcept {
    return lists[static_cast<std::size_t>(std::countr_zero(capacity))];
  }

  static inline constinit thread_local std::array<block*, std::numeric_limits<std::size_t>::digits> lists{};
  static inline constinit thread_local std::size_t cached_bytes = 0;
};

void byte_buffer::make_room(std::size_t count) {
  const std::string_view contents = view();
  // Half as much again keeps the copying linear when a nearly full queue is consumed and refilled in small steps.
  byte_buffer larger;
  larger.block_ = cache::take(contents.size() + std::max(count, contents.size() / 2));
  larger.append(contents);
  *this = std::move(larger);
}

void byte_buffer::erase(std::size_t offset, std::size_t count) noexcept {
  if (count == 0) return;
  std::memmove(front() + offset, front() + offset + count, size() - offset - count);
  block_->end -= count;
}

void byte_buffer::recycle(block* spent) noexcept { cache::put(spent); }

}  // namespace cotick
