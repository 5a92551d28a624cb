#pragma once

#include <cstddef>

#include <cotick/base/bytes.hpp>
#include <cotick/loop/hooks.hpp>

namespace cotick::detail {

/// Keeps the memory that a loop's peers hold under a total, by dropping those that hold most.
///
/// It keeps no running sum, which every buffer would have to report to. It adds them up only when the thread has taken
/// so much storage since the last count that the total may have been reached.
class buffer_budget {
 public:
  buffer_budget(const list<loop_resource>& holders, std::size_t total) noexcept
      : holders_(holders), total_(total), room_(total) {}

  /// Call it after a holder may have grown.
  void check() {
    if (buffer_bytes_taken - counted_at_ >= room_) [[unlikely]]
      enforce(total_);
  }

  /// For memory that this thread's buffers did not take, such as that of a peer that comes from another core.
  void note_growth(std::size_t bytes) {
    counted_at_ -= bytes;
    check();
  }

  /// An allocation has failed, so the system has less to give than the budget.
  void make_room() { enforce(bytes_held()); }

  std::size_t bytes_held() const noexcept;

 private:
  void enforce(std::size_t total);

  const list<loop_resource>& holders_;
  std::size_t total_;
  std::size_t room_;
  std::size_t counted_at_ = buffer_bytes_taken;
};

}  // namespace cotick::detail
