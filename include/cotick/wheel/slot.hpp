#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <cotick/base/block_pool.hpp>

namespace cotick {

class timing_wheel;
namespace detail {
class slot;
}

/// The base of whatever waits in a `timing_wheel`. Destroying it cancels it.
class wheel_node {
 public:
  wheel_node() = default;
  wheel_node(const wheel_node&) = delete;
  wheel_node& operator=(const wheel_node&) = delete;
  ~wheel_node() { cancel(); }

  bool pending() const noexcept { return entry_ != nullptr; }
  std::int64_t deadline() const noexcept { return deadline_; }

  /// Takes the node out of its wheel, in constant time. Does nothing if it is not pending.
  void cancel() noexcept;

 private:
  friend detail::slot;
  friend timing_wheel;

  wheel_node** entry_ = nullptr;
  std::int64_t deadline_ = 0;
};

namespace detail {

inline void prefetch_line(std::uintptr_t address) noexcept {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 1);
  asm volatile("");  // g++ takes a function that only prefetches for one with no effect, and drops its calls.
}

/// A first-in, first-out queue of nodes, kept as a chain of small arrays.
///
/// A linked list would reveal each node's address only after the cache miss on the one before. An array shows the
/// addresses ahead, so the misses overlap.
///
/// Invariants: a cancelled entry is null; the front entry is not; every chunk has a live entry; two sparse chunks do
/// not stay neighbours.
class slot {
 public:
  slot() = default;
  slot(const slot&) = delete;
  slot& operator=(const slot&) = delete;
  ~slot() { clear(); }

  bool empty() const noexcept { return size_ == 0; }
  std::size_t size() const noexcept { return size_; }
  std::size_t bytes_held() const noexcept;

  /// Whether a `push` needs no new chunk. False for an empty slot.
  bool has_room() const noexcept { return !is_past_chunk(back_); }

  /// `node` must not be pending.
  void push(wheel_node& node, std::int64_t deadline = 0) {
    if (!has_room()) grow();
    entry* const place = back_++;
    node.deadline_ = deadline;
    node.entry_ = place;
    *place = &node;
    // Stores that miss wait for their lines one by one, and these would miss often.
    prefetch_line(address_of(place + 1));
    ++size_;
  }

  /// The slot must not be empty.
  wheel_node& pop() noexcept {
    if (size_ > prefetch_distance) [[likely]]
      prefetch(*entry_ahead(prefetch_distance));
    wheel_node& node = **front_++;
    node.entry_ = nullptr;
    if (--size_ == 0 || is_past_chunk(front_) || *front_ == nullptr) [[unlikely]]
      find_front();
    return node;
  }

  /// The slot must not be empty.
  const wheel_node& front() const noexcept { return **front_; }

  /// Copies the first entries to `nodes`, null for a cancelled one, and returns how many that was.
  std::size_t peek(std::span<const wheel_node*> nodes) const noexcept;

  void clear() noexcept {
    while (!empty()) pop();
  }

  /// Starts loading the first nodes, which no earlier `pop` has asked for.
  void warm_up() const noexcept;

  /// A node sits half a line into a coroutine frame, and most frames are two lines long.
  static void prefetch(const wheel_node* node) noexcept {
    prefetch_line(address_of(node) - cache_line / 2);
    prefetch_line(address_of(node) + cache_line / 2);
  }

  /// Starts loading what cancelling `node` will touch. It must be pending.
  static void prefetch_for_cancel(const wheel_node& node) noexcept {
    prefetch_line(address_of(node.entry_));
    prefetch_line(address_of(&chunk_of(node.entry_)));
  }

 private:
  friend wheel_node;

  using entry = wheel_node*;

  static constexpr std::size_t prefetch_distance = 16;
  static constexpr std::size_t cache_line = 64;

  /// Aligned to its size, so that the address of an entry leads to its chunk.
  struct chunk {
    static constexpr std::size_t capacity = block_pool::largest_alignment / sizeof(void*) - 4;
    static constexpr std::size_t sparse = capacity / 4;

    chunk(slot& holder, chunk* last) noexcept : owner(&holder), previous(last) {}

    entry* begin() noexcept { return entries.data(); }
    entry* end() noexcept { return entries.data() + capacity; }

    slot* owner;
    chunk* previous;
    chunk* next = nullptr;
    std::size_t holes = 0;  ///< Null entries that the front has yet to pass.
    std::array<entry, capacity> entries;
  };
  static_assert(sizeof(chunk) == block_pool::largest_alignment);

  static std::uintptr_t address_of(const auto* pointer) noexcept { return reinterpret_cast<std::uintptr_t>(pointer); }
  static bool is_past_chunk(const entry* place) noexcept { return address_of(place) % sizeof(chunk) == 0; }
  static chunk& chunk_of(const entry* place) noexcept {
    return *reinterpret_cast<chunk*>(address_of(place) & ~(sizeof(chunk) - 1));
  }

  /// It exists if more than `distance` nodes are left: a middle chunk always has all its entries.
  const entry* entry_ahead(std::size_t distance) const noexcept {
    chunk& first = chunk_of(front_);
    const auto left = static_cast<std::size_t>(first.end() - front_);
    if (left > distance) [[likely]]
      return front_ + distance;
    return first.next->begin() + (distance - left);
  }

  std::span<entry> used_part(chunk& part) const noexcept;
  std::size_t live_in(chunk& part) const noexcept { return used_part(part).size() - part.holes; }

  static void prefetch_start(const chunk* upcoming) noexcept;
  static void erase(wheel_node& node) noexcept;
  void grow();
  void find_front() noexcept;
  void release(chunk& spent) noexcept;
  void merge(chunk& first, chunk& second) noexcept;

  // Kept here so that a push or a pop reads no header of a chunk, which is often cold.
  entry* front_ = nullptr;
  entry* back_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace detail

inline void wheel_node::cancel() noexcept {
  if (pending()) detail::slot::erase(*this);
}

}  // namespace cotick
