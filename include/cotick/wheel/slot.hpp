#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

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

/// A first-in, first-out queue of nodes, kept as a chain of small arrays.
///
/// A linked list would reveal each node's address only after the cache miss on the one before. An array shows the
/// addresses ahead, so the misses overlap.
///
/// Invariants: a cancelled entry is null; every chunk has a live entry; two sparse chunks do not stay neighbours.
class slot {
 public:
  slot() = default;
  slot(const slot&) = delete;
  slot& operator=(const slot&) = delete;
  ~slot() { clear(); }

  bool empty() const noexcept { return size_ == 0; }
  std::size_t size() const noexcept { return size_; }
  std::size_t bytes_held() const noexcept;

  /// `node` must not be pending.
  void push(wheel_node& node, std::int64_t deadline = 0) {
    if (reinterpret_cast<std::uintptr_t>(cursor_) % sizeof(chunk) == 0) grow();
    node.deadline_ = deadline;
    node.entry_ = cursor_++;
    *node.entry_ = &node;
    // Stores that miss wait for their lines one by one, and these would miss often.
    prefetch_line(reinterpret_cast<std::uintptr_t>(cursor_));
    ++size_;
  }

  /// The slot must not be empty.
  wheel_node& pop() noexcept {
    chunk& first = *head_;
    wheel_node* node = nullptr;
    while (node == nullptr) {
      prefetch_ahead(first);
      node = first.entries[first.begin++];
    }
    node->entry_ = nullptr;
    if (--size_ == 0 || ++first.vacated == first.end) release(first);
    return *node;
  }

  void clear() noexcept {
    while (!empty()) pop();
  }

  /// Starts loading the first nodes, which no earlier `pop` has asked for.
  void warm_up() const noexcept;

  /// Starts loading the place that the next `push` writes to.
  void warm_up_back() const noexcept {
    if (cursor_ != nullptr) prefetch_line(reinterpret_cast<std::uintptr_t>(cursor_));
  }

 private:
  friend wheel_node;

  static constexpr unsigned prefetch_distance = 12;
  static constexpr std::size_t cache_line = 64;

  /// Aligned to its size, so that the address of an entry leads to its chunk.
  struct chunk {
    static constexpr unsigned capacity = 60;
    static constexpr unsigned sparse = capacity / 4;

    chunk(slot& holder, chunk* last) noexcept : owner(&holder), previous(last) {}

    slot* owner;
    chunk* previous;
    chunk* next = nullptr;
    std::uint16_t begin = 0;
    std::uint16_t end = capacity;  ///< In the last chunk, the slot's cursor stands in for it.
    std::uint16_t vacated = 0;     ///< Entries that were popped or cancelled.
    std::array<wheel_node*, capacity> entries;
  };
  static_assert(sizeof(chunk) == block_pool::largest_alignment);

  static void prefetch_line(std::uintptr_t address) noexcept {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 1);
    asm volatile("");  // g++ takes a function that only prefetches for one with no effect, and drops its calls.
  }

  /// A node sits half a line into a coroutine frame, and most frames are two lines long.
  static void prefetch(const wheel_node* node) noexcept {
    prefetch_line(reinterpret_cast<std::uintptr_t>(node) - cache_line / 2);
    prefetch_line(reinterpret_cast<std::uintptr_t>(node) + cache_line / 2);
  }

  void prefetch_ahead(const chunk& first) const noexcept {
    if (size_ <= prefetch_distance) return;
    const unsigned ahead = first.begin + prefetch_distance;
    // With that many nodes left the entry exists, or after a short chunk at least lies within the next one.
    prefetch(ahead < first.end ? first.entries[ahead] : first.next->entries[ahead - first.end]);
  }

  unsigned end_of(const chunk& part) const noexcept {
    return part.next != nullptr ? part.end : static_cast<unsigned>(cursor_ - part.entries.data());
  }
  unsigned live_in(const chunk& part) const noexcept { return end_of(part) - part.vacated; }

  static void prefetch_whole(const chunk* upcoming) noexcept;
  static chunk& chunk_of(wheel_node** entry) noexcept;
  static void erase(wheel_node& node) noexcept;
  void grow();
  void release(chunk& spent) noexcept;
  void merge(chunk& first, chunk& second) noexcept;

  chunk* head_ = nullptr;
  wheel_node** cursor_ = nullptr;  // Kept here so that a push reads nothing from a chunk, which is often cold.
  std::size_t size_ = 0;
};

}  // namespace detail

inline void wheel_node::cancel() noexcept {
  if (pending()) detail::slot::erase(*this);
}

}  // namespace cotick
