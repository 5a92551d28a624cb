#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include <cotick/base/block_pool.hpp>
#include <cotick/base/list.hpp>

namespace cotick::detail {

/// The memory behind one thread's `block_pool`. It is mapped in *slabs* of one huge page, and handed out in *runs* that
/// each hold blocks of one size. A run is in one of these states:
///
///   out      all its blocks are live, or on the pool's free lists
///   partial  some have been given back
///   warm     all have, so it can serve any size; it is still resident
///   cold     the same, but its pages are the system's
///
/// Slabs are never unmapped, so a block can be freed on any thread.
class run_depot : immovable {
 public:
  using free_block = block_pool::free_block;
  using nanoseconds = std::chrono::nanoseconds;

  /// A list of free blocks, from what is already mapped. Null if that has no room.
  free_block* take(std::size_t size_class);
  void add_slab();

  void give_back(free_block* block, std::size_t size_class) noexcept;

  /// Returns a bounded number of runs to the system, of those that have been warm for a second.
  void cool(nanoseconds time) noexcept;

  /// A hole costs a slab its huge page, and every frame in it some speed, so a small share of free memory is kept.
  bool has_runs_to_cool() const noexcept { return warm_count_ > spare_runs + resident_bytes() / run_size / 4; }
  std::size_t resident_bytes() const noexcept { return (slabs_.size() * runs_in_slab - cold_count_) * run_size; }

 private:
  static constexpr std::size_t run_size = std::size_t{16} << 10;
  static constexpr std::size_t slab_size = std::size_t{2} << 20;
  static constexpr std::size_t runs_in_slab = slab_size / run_size;
  static constexpr std::size_t spare_runs = 256;

  struct slab;

  struct run : list_node {
    enum class state : std::uint8_t { out, partial, warm, cold };

    slab* home = nullptr;
    free_block* given_back = nullptr;
    std::uint32_t warm_since_ms = 0;
    std::uint16_t count = 0;
    state status = state::cold;
  };

  struct slab {
    std::byte* begin_of(const run& part) const noexcept { return begin + (&part - runs.data()) * run_size; }

    std::byte* begin = nullptr;
    std::size_t cold_count = runs_in_slab;
    bool small_pages = false;
    std::array<run, runs_in_slab> runs;
  };

  static std::size_t block_size(std::size_t size_class) noexcept { return (size_class + 1) * block_pool::granule; }

  run* take_empty_run() noexcept;
  std::size_t cool_around(run& oldest) noexcept;

  std::unordered_map<std::uintptr_t, slab> slabs_;  // By address.
  std::array<list<run>, block_pool::size_classes> partial_;
  std::array<free_block*, block_pool::size_classes> strays_{};  // Blocks of other threads' slabs.
  list<run> warm_;                                              // Newest first.
  list<run> cold_;
  std::size_t warm_count_ = 0;
  std::size_t cold_count_ = 0;
  std::uint32_t time_ms_ = 0;
  slab* just_filled_ = nullptr;
};

}  // namespace cotick::detail
