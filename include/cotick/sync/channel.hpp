#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include <cotick/base/result.hpp>
#include <cotick/task/temporaries.hpp>
#include <cotick/task/wait_queue.hpp>

namespace cotick {

/// A bounded queue between any number of tasks of one loop. Values need only be movable.
///
/// A value changes hands only as its wait resumes, so a cancelled `send` has sent nothing and a cancelled `receive`
/// has taken nothing. Memory follows the most values held at once, not the capacity.
template <class T>
class channel {
 public:
  using bound_to_loop = void;

  class [[nodiscard]] send_wait : public wait_queue::ticket {
   public:
    send_wait(channel& target, T value)
        : ticket(target.senders_, wait_reason::channel_room), channel_(&target), value_(std::move(value)) {}

    bool await_ready() noexcept { return may_pass(channel_->closed_ || channel_->has_room()); }
    result<> await_resume() {
      if (!leave() || channel_->closed_) return errc::closed;
      channel_->push(std::move(value_));
      return {};
    }

   private:
    channel* channel_;
    T value_;
  };

  class [[nodiscard]] receive_wait : public wait_queue::ticket {
   public:
    explicit receive_wait(channel& source) noexcept
        : ticket(source.receivers_, wait_reason::channel_item), channel_(&source) {}

    bool await_ready() noexcept { return may_pass(channel_->has_item() || channel_->ended()); }
    result<T> await_resume() {
      if (!leave()) return errc::closed;
      if (channel_->size_ == 0) return errc::end_of_stream;
      return {std::in_place, channel_->pop()};
    }

   private:
    channel* channel_;
  };

  /// Throws `std::invalid_argument` for a capacity below 1.
  explicit channel(std::integral auto capacity) : capacity_(static_cast<std::size_t>(capacity)) {
    if (capacity < 1) throw std::invalid_argument("a channel needs a capacity of at least 1");
  }

  /// Waits for room and queues the value. Gives `errc::closed` if the channel is closed or destroyed first.
  template <class U = T>
    requires std::convertible_to<detail::stored_t<U>, T>
  send_wait send(U&& value) {
    return send_wait(*this, static_cast<T>(detail::checked_forward<U>(value)));
  }

  /// Queues the value if there is room and the channel is open. Otherwise returns false, and leaves the value alone.
  template <std::convertible_to<T> U = T>
  [[nodiscard("the value is not sent if the channel is full; test this, or co_await send")]] bool try_send(U&& value) {
    if (closed_ || !has_room()) return false;
    push(std::forward<U>(value));
    return true;
  }

  /// Waits for a value. Gives `errc::end_of_stream` once the channel is closed and empty, and `errc::closed` if it
  /// is destroyed.
  receive_wait receive() noexcept { return receive_wait(*this); }

  std::optional<T> try_receive() {
    if (!has_item()) return std::nullopt;
    return pop();
  }

  /// Refuses further values. Those already queued can still be received.
  void close() {
    closed_ = true;
    senders_.wake_all();
    if (ended()) receivers_.wake_all();
  }

  bool closed() const noexcept { return closed_; }
  bool empty() const noexcept { return size_ == 0; }
  std::size_t size() const noexcept { return size_; }
  std::size_t capacity() const noexcept { return capacity_; }

 private:
  // A waiter that has been woken has a claim on one place or one value.
  bool has_room() const noexcept { return size_ + senders_.woken() < capacity_; }
  bool has_item() const noexcept { return size_ > receivers_.woken(); }
  bool ended() const noexcept { return closed_ && size_ == 0; }

  std::optional<T>& place(std::size_t index) noexcept { return ring_[(first_ + index) & (ring_.size() - 1)]; }

  template <class U>
  void push(U&& value) {
    if (size_ == ring_.size()) grow();
    place(size_).emplace(std::forward<U>(value));
    ++size_;
    receivers_.wake_one();
  }

  // NOLINTBEGIN(*-unchecked-optional-access): the first `size_` places are filled.
  T pop() {
    T value = std::move(*place(0));
    place(0).reset();
    ++first_;
    --size_;
    senders_.wake_one();
    if (ended()) receivers_.wake_all();
    return value;
  }

  void grow() {
    std::vector<std::optional<T>> larger(std::max<std::size_t>(2 * ring_.size(), 1));
    for (std::size_t index = 0; index < size_; ++index) larger[index].emplace(std::move(*place(index)));
    ring_ = std::move(larger);
    first_ = 0;
  }
  // NOLINTEND(*-unchecked-optional-access)

  std::vector<std::optional<T>> ring_;
  std::size_t first_ = 0;
  std::size_t size_ = 0;
  std::size_t capacity_;
  bool closed_ = false;
  wait_queue senders_;
  wait_queue receivers_;
};

}  // namespace cotick
