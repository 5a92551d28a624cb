#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

namespace cotick::detail {

/// Judges how many arrivals are worth waiting for, from how many sockets have had input lately.
///
/// It counts sockets and not messages, and asks for a small share of them: a few peers that each wait for a reply
/// send many messages, but could never fill a batch.
class batch_forecast {
 public:
  /// Each socket keeps one, which tells whether it has been counted in this period.
  using mark = std::uint16_t;

  void note_input(mark& socket) noexcept { speakers_ += std::exchange(socket, period_) != period_ ? 1 : 0; }

  /// 1 if there is too little input to wait for more.
  unsigned batch_at(std::chrono::nanoseconds time) noexcept {
    if (time - period_began_ < period_length) return batch_;
    const bool recent = time - std::exchange(period_began_, time) < 2 * period_length;
    batch_ = recent && speakers_ >= fewest_speakers ? std::min(speakers_ / share, largest_batch) : 1;
    speakers_ = 0;
    ++period_;
    return batch_;
  }

 private:
  static constexpr std::chrono::milliseconds period_length{10};
  static constexpr unsigned fewest_speakers = 64;  // With fewer, the wait's own timer costs more than it saves.
  static constexpr unsigned share = 4;
  static constexpr unsigned largest_batch = 64;  // Half of the receive buffers, by default.

  std::chrono::nanoseconds period_began_{};
  mark period_ = 1;
  unsigned speakers_ = 0;
  unsigned batch_ = 1;
};

}  // namespace cotick::detail
