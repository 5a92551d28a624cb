#include <cotick/base/block_pool.hpp>

#include <linux/mman.h>
#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/sanitizer.hpp"

namespace cotick::detail {
namespace {

constexpr std::size_t run_size = std::size_t{16} << 10;
constexpr std::size_t slab_size = std::size_t{2} << 20;  // One huge page.

/// A huge page is resident as a whole, which a small program would notice. This many become huge only once full.
constexpr std::size_t gradual_slabs = 3;

std::byte* map_slab(int advice) {
  std::size_t space = 2 * slab_size;  // Room to align.
  void* slab = mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (slab == MAP_FAILED) throw std::bad_alloc();
  std::byte* const mapped = static_cast<std::byte*>(slab);
  std::byte* const aligned = static_cast<std::byte*>(std::align(slab_size, slab_size, slab, space));
  if (aligned != mapped) munmap(mapped, static_cast<std::size_t>(aligned - mapped));
  munmap(aligned + slab_size, space - slab_size);
  madvise(aligned, slab_size, advice);
  return aligned;
}

void make_huge(std::byte* slab) noexcept {
  madvise(slab, slab_size, MADV_HUGEPAGE);
  madvise(slab, slab_size, MADV_COLLAPSE);
}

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

void block_pool::refill(std::size_t size) {
  if (local.slab_rest_size == 0) {
    if (local.slabs != 0 && local.slabs <= gradual_slabs) make_huge(local.slab_rest - slab_size);
    local.slab_rest = map_slab(local.slabs < gradual_slabs ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    local.slab_rest_size = slab_size;
    ++local.slabs;
  }
  const std::size_t block_size = (size_class(size) + 1) * granule;
  for (std::size_t index = run_size / block_size; index-- > 0;) push(local.slab_rest + index * block_size, size);
  local.slab_rest += run_size;
  local.slab_rest_size -= run_size;
}

void* block_pool::allocate_slowly(std::size_t size) {
  if (!serves(size)) return ::operator new(size, alignment_of(size));
  free_block*& first = local.free_lists[size_class(size)];
  if (first == nullptr) refill(size);
  return std::exchange(first, first->next);
}

void block_pool::release_slowly(void* block, std::size_t size) noexcept {
  if (serves(size)) return push(block, size);
  ::operator delete(block, alignment_of(size));
}

}  // namespace cotick::detail
