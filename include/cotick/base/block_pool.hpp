#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <new>

namespace cotick::detail {

class run_depot;

/// Each thread's allocator for coroutine frames, wheel chunks and other small blocks.
///
/// Blocks have no header and any thread may free one. A block whose size
/// is a power of two, up to `largest_alignment`, is aligned to that size. Under AddressSanitizer every request goes to
/// `operator new`.
class block_pool {
 public:
  /// At half a cache line, no block spans more lines than its size requires.
  static constexpr std::size_t granule = 32;
  static constexpr std::size_t largest_block = 4096;
  static constexpr std::size_t largest_alignment = 1024;
  static constexpr std::size_t size_classes = largest_block / granule;

  struct free_block {
    free_block* next;
  };

  static void* allocate(std::size_t size) {
    if (size > largest_block || size > local.largest_pooled) return allocate_slowly(size);
    free_block*& first = local.free_lists[size_class(size)];
    free_block* block = first;
    if (block == nullptr) return allocate_slowly(size);
    first = block->next;
    return block;
  }

  static void release(void* block, std::size_t size) noexcept {
    if (size > largest_block || size > local.largest_pooled) return release_slowly(block, size);
    push(block, size);
  }

  /// Does a bounded share of returning free memory to the system. Call it each tick while `needs_trimming`.
  static void trim(std::chrono::nanoseconds time) noexcept;
  static bool needs_trimming() noexcept;

 private:
  struct state {
    std::size_t largest_pooled;  // Zero until the thread's first block, and for good under AddressSanitizer.
    std::array<free_block*, size_classes> free_lists;
    run_depot* depot;
  };

  class lease;

  static constexpr std::size_t size_class(std::size_t size) noexcept { return (size - 1) / granule; }

  static void push(void* block, std::size_t size) noexcept {
    free_block*& first = local.free_lists[size_class(size)];
    first = new (block) free_block{first};
  }

  static bool serves(std::size_t size) noexcept;
  static free_block* refill(std::size_t size_class);
  static void sweep(std::size_t most_blocks) noexcept;
  static void* allocate_slowly(std::size_t size);
  static void release_slowly(void* block, std::size_t size) noexcept;

  static constinit thread_local state local;
};

/// A base that makes `new` and `delete` use the pool.
struct pooled {
  static void* operator new(std::size_t size) { return block_pool::allocate(size); }
  static void operator delete(void* block, std::size_t size) noexcept { block_pool::release(block, size); }

  static void* operator new(std::size_t size, std::align_val_t alignment) { return ::operator new(size, alignment); }
  static void operator delete(void* block, std::align_val_t alignment) noexcept { ::operator delete(block, alignment); }
};

/// Puts the nodes of a standard container in the pool.
template <class T>
struct pool_allocator {
  using value_type = T;

  pool_allocator() = default;
  template <class U>
  pool_allocator(const pool_allocator<U>& /*other*/) noexcept {}

  T* allocate(std::size_t count) { return static_cast<T*>(block_pool::allocate(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { block_pool::release(block, count * sizeof(T)); }
  bool operator==(const pool_allocator&) const = default;
};

}  // namespace cotick::detail
