#include <cotick/base/block_pool.hpp>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "base/run_depot.hpp"
#include "base/sanitizer.hpp"

namespace cotick::detail {
namespace {

/// A pool no larger than this is not worth trimming.
constexpr std::size_t small_pool = std::size_t{8} << 20;

/// Each is a cache miss, so this many take up to a millisecond.
constexpr std::size_t blocks_swept_at_once = 10'000;

std::align_val_t alignment_of(std::size_t size) noexcept {
  return std::align_val_t{std::clamp(size & -size, block_pool::granule, block_pool::largest_alignment)};
}

}  // namespace

constinit thread_local block_pool::state block_pool::local{};

/// Blocks can outlive their thread, so a thread that ends leaves its pool to the next one that starts.
class block_pool::lease {
 public:
  lease() {
    const std::scoped_lock lock(spares().mutex);
    if (!spares().pools.empty()) {
      local = spares().pools.back();
      spares().pools.pop_back();
    }
    if (local.depot == nullptr) local.depot = new run_depot;
    local.largest_pooled = largest_block;
  }
  lease(const lease&) = delete;
  lease& operator=(const lease&) = delete;

  ~lease() {
    const std::scoped_lock lock(spares().mutex);
    spares().pools.push_back(local);
    local = {};
  }

 private:
  struct spare_pools {
    std::mutex mutex;
    std::vector<state> pools;
  };

  static spare_pools& spares() {
    static auto* const all = new spare_pools;  // Never destroyed: threads may end after main has returned.
    return *all;
  }
};

bool block_pool::serves(std::size_t size) noexcept {
  if (size > largest_block || under_address_sanitizer()) return false;
  static thread_local const lease for_this_thread;
  return true;
}

block_pool::free_block* block_pool::refill(std::size_t size_class) {
  if (local.depot == nullptr) local.depot = new run_depot;  // The thread is ending, and has handed its own on.
  if (free_block* const blocks = local.depot->take(size_class)) return blocks;
  sweep(2 * blocks_swept_at_once);  // Free blocks of other sizes may add up to a run.
  if (free_block* const blocks = local.depot->take(size_class)) return blocks;
  local.depot->add_slab();
  return local.depot->take(size_class);
}

/// Allocating and freeing keep no counts, so which runs are empty is found out only here.
void block_pool::sweep(std::size_t most_blocks) noexcept {
  // The largest first: they free the most for each cache miss.
  for (std::size_t size_class = size_classes; size_class-- > 0;) {
    for (free_block*& first = local.free_lists[size_class]; first != nullptr && most_blocks > 0; --most_blocks) {
      local.depot->give_back(std::exchange(first, first->next), size_class);
    }
  }
}

bool block_pool::needs_trimming() noexcept {
  if (local.depot == nullptr || local.depot->resident_bytes() <= small_pool) return false;
  return local.depot->has_runs_to_cool() ||
         std::ranges::any_of(local.free_lists, [](const free_block* first) { return first != nullptr; });
}

void block_pool::trim(std::chrono::nanoseconds time) noexcept {
  if (!needs_trimming()) return;
  local.depot->cool(time);
  sweep(blocks_swept_at_once);
}

void* block_pool::allocate_slowly(std::size_t size) {
  if (!serves(size)) return ::operator new(size, alignment_of(size));
  free_block*& first = local.free_lists[size_class(size)];
  if (first == nullptr) first = refill(size_class(size));
  return std::exchange(first, first->next);
}

void block_pool::release_slowly(void* block, std::size_t size) noexcept {
  if (serves(size)) return push(block, size);
  ::operator delete(block, alignment_of(size));
}

}  // namespace cotick::detail
