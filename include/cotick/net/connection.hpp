#pragma once

#include <memory>
#include <string_view>

#include <cotick/net/framing.hpp>
#include <cotick/net/stream.hpp>

namespace cotick {
namespace detail {

class [[nodiscard("a receive does nothing until it is awaited")]] receive_wait : public wait_queue::ticket {
 public:
  explicit receive_wait(endpoint& stream) noexcept;
  bool await_ready();
  result<std::string_view> await_resume();

 private:
  endpoint* stream_;
};

}  // namespace detail

/// Whole messages over a stream, be it plain TCP, TLS or WebSocket. One task at a time may receive.
///
/// Destroying it closes it, and the peer still gets the last message.
class connection : public detail::stream_handle {
 public:
  /// `format` must outlive the connection; the built-in ones do.
  connection(tcp_stream stream, framing& format);
  connection(tcp_stream stream, std::unique_ptr<framing> format);

  /// Waits for a message. It stays valid as long as the result or a copy of that lives, and so do views of it.
  /// Without one, it lasts until the next receive begins or the connection is destroyed.
  ///
  /// Gives `errc::end_of_stream` after the last one, and `errc::truncated` if the input ends inside one. A receive
  /// that is cancelled or times out loses nothing.
  detail::receive_wait receive() noexcept { return detail::receive_wait(state()); }

  /// The kind of the message that was received last.
  message_kind received_kind() const noexcept;

  /// Queues a message without suspending, as `tcp_stream::send` does. One that is too long, or that the framing
  /// cannot carry, is an error that is also logged, and leaves the connection open.
  result<> send(std::string_view message, message_kind kind = message_kind::binary);

  /// Like `send`, but first withdraws the previous `send_latest` if that has not gone out yet.
  result<> send_latest(std::string_view message, message_kind kind = message_kind::binary);

  /// Waits for room in the outbox, then queues the message.
  detail::write_wait write(std::string_view message, message_kind kind = message_kind::binary) noexcept {
    return {state(), message, kind};
  }

  framing& format() const noexcept;

 private:
  friend detail::stream_access;
  using stream_handle::stream_handle;
};

}  // namespace cotick
