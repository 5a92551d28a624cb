#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include <cotick/base/bytes.hpp>
#include <cotick/base/error.hpp>
#include <cotick/net/options.hpp>

namespace cotick::detail {

/// Names a series of messages in which each makes the one before it stale.
using topic_id = std::uint64_t;
inline constexpr topic_id no_topic = 0;
inline constexpr topic_id connections_own_topic = 1;

/// The bytes that are queued for a stream, and that its transport has not been given yet.
class outbox {
 public:
  std::size_t size() const noexcept { return bytes_.size() - stale_bytes_; }
  bool empty() const noexcept { return size() == 0; }
  std::size_t bytes_held() const noexcept { return bytes_.capacity() + marks_.capacity() * sizeof(mark); }

  /// For appending.
  byte_buffer& back() noexcept { return bytes_; }

  /// Makes the last `size` bytes the latest on `topic`, and withdraws the message that was.
  void replace(topic_id topic, std::size_t size);

  byte_buffer take() noexcept;

 private:
  struct mark {
    topic_id topic;  // `no_topic` once it is withdrawn.
    std::size_t offset;
    std::size_t size;
  };

  mark* find(topic_id topic);
  void close_gaps() noexcept;

  byte_buffer bytes_;
  std::size_t stale_bytes_ = 0;  // A withdrawn message stays in place until removing it is worth the copying.
  std::vector<mark> marks_;
  std::unique_ptr<std::unordered_map<topic_id, std::size_t>> index_;  // Into `marks_`, once those are many.
};

/// Tells a peer that reads too slowly from one that has just been sent a lot.
///
/// What is queued in one turn has not been offered to the peer yet, so it counts only from the next turn on. Even then
/// the largest such burst is excused for as long as the peer is working through it, and so is what other peers pressed
/// on it before they were slowed.
class backlog_judge {
 public:
  struct addition {
    std::uint64_t turn;
    std::size_t size;
    std::size_t unsent;  ///< With it.
    bool waited_for_room;
    bool was_pressed;
  };

  /// Gives `errc::outbox_full`, `errc::burst_too_large` or nothing.
  std::optional<errc> judge(const addition& added, const stream_limits& limits) noexcept {
    if (std::exchange(turn_, added.turn) != added.turn) {
      excused_ = std::min(std::max(excused_, burst_ > limits.outbox / 4 ? burst_ : 0), added.unsent - added.size);
      burst_ = exempt_ = 0;
    }
    burst_ = std::min(burst_ + added.size, added.unsent);  // It may have replaced another message.
    if (added.waited_for_room || added.unsent == added.size) {
      exempt_ += added.size;
      return std::nullopt;
    }
    if (added.was_pressed && excused_ / most_outboxes_excused < limits.outbox) excused_ += added.size;
    if (burst_ - std::min(burst_, exempt_) > std::max(limits.burst, limits.outbox)) return errc::burst_too_large;
    if (added.unsent - std::min(added.unsent, burst_ + excused_) > limits.outbox) return errc::outbox_full;
    return std::nullopt;
  }

 private:
  static constexpr std::size_t most_outboxes_excused = 16;

  std::uint64_t turn_ = 0;
  std::size_t burst_ = 0;   // Queued in this turn.
  std::size_t exempt_ = 0;  // The part of that which found room, and so cannot be too large.
  std::size_t excused_ = 0;
};

}  // namespace cotick::detail
