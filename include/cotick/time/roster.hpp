#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <utility>

#include <cotick/base/block_pool.hpp>

namespace cotick::detail {

class alarm;

/// The place of one alarm in a roster.
class seat {
 public:
  /// Null if the seat is free.
  alarm* holder() const noexcept { return (word_ & free) != 0 ? nullptr : reinterpret_cast<alarm*>(word_); }

 private:
  friend class roster;

  static constexpr std::uintptr_t free = 1;  // With this bit, the rest points to the next free seat.
  std::uintptr_t word_ = free;
};

/// All the alarms of one clock. Seats never move, so joining and leaving touch one word, which can be prefetched.
class roster {
 public:
  using row = std::array<seat, 15>;

  seat& take(alarm& joining) {
    if (first_free_ == nullptr) [[unlikely]]
      add_row();
    seat& taken = *first_free_;
    const std::uintptr_t next = std::exchange(taken.word_, reinterpret_cast<std::uintptr_t>(&joining)) - seat::free;
    first_free_ = reinterpret_cast<seat*>(next);
    return taken;
  }

  void release(seat& left) noexcept {
    left.word_ = reinterpret_cast<std::uintptr_t>(std::exchange(first_free_, &left)) + seat::free;
  }

  const auto& rows() const noexcept { return rows_; }

  /// Whether it has never had more than a row of alarms.
  bool is_small() const noexcept { return rows_.empty() || std::next(rows_.begin()) == rows_.end(); }

 private:
  [[gnu::noinline]] void add_row() {
    for (seat& each : rows_.emplace_front()) release(each);
  }

  seat* first_free_ = nullptr;
  std::forward_list<row, pool_allocator<row>> rows_;
};

}  // namespace cotick::detail
