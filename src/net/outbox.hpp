#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include <cotick/base/bytes.hpp>

namespace cotick::detail {

/// The unsent bytes of a stream: those that the driver may be reading, and those queued behind them.
class outbox {
 public:
  std::size_t size() const noexcept { return sending.size() + queued.size(); }
  bool empty() const noexcept { return size() == 0; }

  /// Writers stop at half the limit, and leave the rest for `send`.
  bool has_room_to_write(std::size_t limit) const noexcept { return size() <= limit / 2; }

  /// Judges the `added` bytes at the back. One large message that was let in does not count against those after it.
  bool admit(std::size_t added, std::size_t limit, bool waited_for_room) noexcept {
    if (size() == added) allowance_ = 0;
    if (size() != added && !waited_for_room) return size() - std::min(size(), allowance_) <= limit;
    if (added > limit / 4) allowance_ = std::max(allowance_, added);
    return true;
  }

  /// Notes that the last `size` bytes are a message that the next one on `topic` makes stale.
  void mark_replaceable(const void* topic, std::size_t size) {
    replaceable_.push_back({topic, queued.size() - size, size});
  }

  /// Removes the message on `topic` that is still queued, if there is one.
  void withdraw(const void* topic) noexcept {
    const auto stale = std::ranges::find(replaceable_, topic, &mark::topic);
    if (stale == replaceable_.end()) return;
    queued.erase(stale->offset, stale->size);
    for (auto later = stale + 1; later != replaceable_.end(); ++later) later->offset -= stale->size;
    replaceable_.erase(stale);
  }

  byte_buffer take_queued() noexcept {
    replaceable_.clear();
    return std::move(queued);
  }

  byte_buffer sending;
  byte_buffer queued;

 private:
  struct mark {
    const void* topic;
    std::size_t offset;
    std::size_t size;
  };

  std::vector<mark> replaceable_;
  std::size_t allowance_ = 0;
};

}  // namespace cotick::detail
