#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>

#include <cotick/base/address.hpp>
#include <cotick/net/framing.hpp>
#include <cotick/net/options.hpp>
#include <cotick/net/stream_filter.hpp>
#include <cotick/task/wait_queue.hpp>

namespace cotick {
namespace detail {

class endpoint;

class [[nodiscard("a read does nothing until it is awaited")]] read_wait : public wait_queue::ticket {
 public:
  read_wait(endpoint& stream, std::size_t least, std::size_t most) noexcept;
  bool await_ready();
  result<std::string_view> await_resume();

 private:
  endpoint* stream_;
  std::size_t least_;
  std::size_t most_;
};

class [[nodiscard("a write does nothing until it is awaited")]] write_wait : public wait_queue::ticket {
 public:
  /// With a kind, `bytes` is a message to be framed.
  write_wait(endpoint& stream, std::string_view bytes, std::optional<message_kind> kind) noexcept;
  bool await_ready();
  result<> await_resume();

 private:
  std::optional<message_kind> kind_;
  endpoint* stream_;
  std::string_view bytes_;
};

/// What `tcp_stream` and `connection` have in common.
class stream_handle {
 public:
  using bound_to_loop = void;

  /// Waits until everything queued has been handed to the kernel.
  task<result<>> flush();

  /// Ends the output once it is flushed. Reading goes on.
  void shutdown_output();

  /// What destruction does: pending and later waits give `errc::closed`, and the output is flushed in the
  /// background. The peer gets all of it, even if it is still sending.
  void close();

  /// False once it is closed, disconnected or moved from.
  bool is_open() const noexcept;

  /// Why the peer was disconnected or its input refused; else why a message could not be sent; else nothing.
  std::error_code error() const noexcept;

  /// Bytes queued and not yet handed to the kernel.
  std::size_t unsent() const noexcept;

  address peer_address() const noexcept;
  address local_address() const noexcept;
  stream_limits limits() const noexcept;
  void set_limits(const stream_limits& limits);

  /// Counts memory that this peer makes you hold elsewhere against `loop_options::buffer_budget`, in place of what the
  /// last call gave.
  void charge_to_budget(std::size_t bytes);

 protected:
  struct close_and_release {
    void operator()(endpoint* state) const noexcept;
  };
  using state_pointer = std::unique_ptr<endpoint, close_and_release>;

  explicit stream_handle(state_pointer state) noexcept : state_(std::move(state)) {}

  /// Stops the program if the handle was moved from, or belongs to another thread.
  endpoint& state() const noexcept;

 private:
  friend struct stream_access;

  state_pointer state_;
};

/// How the rest of `net/` makes handles and looks inside them.
struct stream_access {
  using state_pointer = stream_handle::state_pointer;

  static endpoint& state(const stream_handle& handle) noexcept { return handle.state(); }
  static state_pointer take(stream_handle&& handle) noexcept {
    handle.state();
    return std::move(handle.state_);
  }
  template <class Handle>
  static Handle make(state_pointer state) noexcept {
    return Handle(std::move(state));
  }
};

}  // namespace detail

/// A TCP byte stream. One task at a time may read it; any number may send and write.
///
/// Received bytes stay valid as long as their result lives, and at least until the next read begins or the stream is
/// destroyed. The input ends with `errc::end_of_stream`; sending can go on after that.
class tcp_stream : public detail::stream_handle {
 public:
  /// Waits for at least one byte, and gives what has arrived, up to `most`.
  detail::read_wait read_some(std::size_t most = std::numeric_limits<std::size_t>::max()) noexcept {
    return {state(), most == 0 ? 0U : 1U, most};
  }

  /// If the input ends part of the way, gives `errc::truncated` and leaves that part unread.
  detail::read_wait read_exactly(std::size_t count) noexcept { return {state(), count, count}; }

  /// Puts back the last `count` bytes of the latest read, for a parser that was given too many.
  void unread(std::size_t count);

  /// Queues the bytes without suspending. They go out at the end of the turn, joined with the others.
  /// A peer that has fallen behind by more than its limit is disconnected; an empty outbox accepts any size.
  result<> send(std::string_view bytes);

  /// Waits for room in the outbox, then queues all the bytes. If it is cancelled it has queued none.
  detail::write_wait write(std::string_view bytes) noexcept { return {state(), bytes, std::nullopt}; }

  /// Passes all unread input, and whatever is sent from now on, through `filter`. A stream has at most one.
  void set_filter(std::unique_ptr<stream_filter> filter);

 private:
  friend detail::stream_access;
  using stream_handle::stream_handle;
};

}  // namespace cotick
