#include "base/run_depot.hpp"

#include <linux/mman.h>
#include <sys/mman.h>

#include <utility>

namespace cotick::detail {

run_depot::free_block* run_depot::take(std::size_t size_class) {
  if (strays_[size_class] != nullptr) return std::exchange(strays_[size_class], nullptr);
  if (run* const partial = partial_[size_class].pop_front()) {
    partial->status = run::state::out;
    partial->count = 0;
    return std::exchange(partial->given_back, nullptr);
  }
  const run* const empty = take_empty_run();
  if (empty == nullptr) return nullptr;
  std::byte* const begin = empty->home->begin_of(*empty);
  free_block* first = nullptr;
  for (std::size_t index = run_size / block_size(size_class); index-- > 0;) {
    first = new (begin + index * block_size(size_class)) free_block{first};
  }
  return first;
}

run_depot::run* run_depot::take_empty_run() noexcept {
  // A slab on small pages becomes huge once it is full. That waits until now, when its last run has been written to.
  if (slab* const full = std::exchange(just_filled_, nullptr); full != nullptr && full->cold_count == 0) {
    madvise(full->begin, slab_size, MADV_HUGEPAGE);
    madvise(full->begin, slab_size, MADV_COLLAPSE);
    full->small_pages = false;
  }
  run* const taken = warm_.empty() ? cold_.pop_front() : warm_.pop_front();
  if (taken == nullptr) return nullptr;
  if (std::exchange(taken->status, run::state::out) == run::state::warm) {
    --warm_count_;
  } else {
    --cold_count_;
    if (--taken->home->cold_count == 0 && taken->home->small_pages) just_filled_ = taken->home;
  }
  return taken;
}

void run_depot::add_slab() {
  // A huge page is resident as a whole, which a small program would notice. This many start on small ones.
  constexpr std::size_t gradual_slabs = 3;

  std::size_t space = 2 * slab_size;  // Room to align.
  void* place = mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (place == MAP_FAILED) throw std::bad_alloc();
  auto* const mapped = static_cast<std::byte*>(place);
  auto* const aligned = static_cast<std::byte*>(std::align(slab_size, slab_size, place, space));
  if (aligned != mapped) munmap(mapped, static_cast<std::size_t>(aligned - mapped));
  munmap(aligned + slab_size, space - slab_size);

  slab& added = slabs_[reinterpret_cast<std::uintptr_t>(aligned) / slab_size];
  added.begin = aligned;
  added.small_pages = slabs_.size() <= gradual_slabs;
  madvise(aligned, slab_size, added.small_pages ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  for (run& each : added.runs) {
    each.home = &added;
    cold_.push_back(each);
  }
  cold_count_ += runs_in_slab;
}

void run_depot::give_back(free_block* block, std::size_t size_class) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  const auto found = slabs_.find(address / slab_size);
  if (found == slabs_.end()) {
    block->next = std::exchange(strays_[size_class], block);
    return;
  }
  run& home = found->second.runs[address % slab_size / run_size];
  block->next = std::exchange(home.given_back, block);
  if (std::exchange(home.status, run::state::partial) == run::state::out) partial_[size_class].push_back(home);
  if ((++home.count + std::size_t{1}) * block_size(size_class) <= run_size) return;

  home.status = run::state::warm;
  home.given_back = nullptr;
  home.count = 0;
  home.warm_since_ms = time_ms_;
  warm_.push_front(home);
  ++warm_count_;
}

void run_depot::cool(nanoseconds time) noexcept {
  constexpr std::uint32_t patience_ms = 1000;
  // In runs. A system call costs about as much as unmapping this many, and the whole takes well under a millisecond.
  constexpr std::size_t call_cost = 8;
  constexpr std::size_t budget = 512;

  time_ms_ = static_cast<std::uint32_t>(std::chrono::duration_cast<std::chrono::milliseconds>(time).count());
  for (std::size_t spent = 0; spent < budget && has_runs_to_cool(); spent += call_cost) {
    if (time_ms_ - warm_.back()->warm_since_ms < patience_ms) return;
    spent += cool_around(*warm_.back());
  }
}

/// Releases `oldest` with its warm neighbours, in one call. Returns how many runs that was.
std::size_t run_depot::cool_around(run& oldest) noexcept {
  slab& home = *oldest.home;
  run* first = &oldest;
  run* last = &oldest;
  while (first != &home.runs.front() && (first - 1)->status == run::state::warm) --first;
  while (last != &home.runs.back() && (last + 1)->status == run::state::warm) ++last;
  const auto count = static_cast<std::size_t>(last - first + 1);

  // The kernel would otherwise fill the hole again, to make a huge page of the slab.
  if (count != runs_in_slab && !std::exchange(home.small_pages, true)) madvise(home.begin, slab_size, MADV_NOHUGEPAGE);
  madvise(home.begin_of(*first), count * run_size, MADV_DONTNEED);
  for (run* each = first; each <= last; ++each) {
    each->status = run::state::cold;
    cold_.push_back(*each);
  }
  warm_count_ -= count;
  cold_count_ += count;
  home.cold_count += count;
  return count;
}

}  // namespace cotick::detail
