#pragma once

#include <cstddef>
#include <cstdint>

#include <cotick/task/job.hpp>

namespace cotick::detail {

/// Starts loading what the next jobs of a slot will touch, so that their cache misses overlap.
///
/// A slot loads the two lines around each node by itself, which is all that a bare sleeper needs. Other jobs also reach
/// the rest of a frame, a clock, a timer's function, or the frames of their callers. Looking for those costs a few
/// nanoseconds a job, so it is done only while recent batches have had such jobs.
class lookahead {
 public:
  static constexpr std::size_t batch = 16;

  /// Call these two before and after each batch. `is_first` says that no batch ran just before. `returns` is the
  /// scheduler's count of returns from one coroutine to another, which tells how far up their chains of callers the
  /// jobs tend to go.
  void prepare(const slot& queue, bool is_first, std::uint64_t returns) noexcept {
    returns_ = returns;
    if (static_cast<const job&>(queue.front()).cold_lines != 0 || callers_ != 0) batches_left_ = patience;
    if (batches_left_ != 0) load_batches(queue, is_first);
  }
  void learn(std::size_t jobs, std::uint64_t returns) noexcept {
    callers_ = returns == returns_ ? 0 : (returns - returns_ + jobs * 7 / 8) / jobs;
  }

 private:
  /// Only the first job of each batch is examined, so it takes this many to see that a kind has become rare.
  static constexpr unsigned patience = 64;

  void load_batches(const slot& queue, bool from_front) noexcept;

  unsigned batches_left_ = 0;
  std::uint64_t callers_ = 0;
  std::uint64_t returns_ = 0;
};

}  // namespace cotick::detail
