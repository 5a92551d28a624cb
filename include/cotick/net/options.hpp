#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include <cotick/io/options.hpp>

namespace cotick {

/// The bounds on one TCP stream.
struct stream_limits {
  /// Reading from the socket pauses at this many unread bytes, unless a pending read needs more.
  std::size_t inbox = std::size_t{64} << 10;
  /// A `send` that takes the unsent bytes past this disconnects the peer with `errc::outbox_full`.
  std::size_t outbox = std::size_t{1} << 20;
  /// The longest message that a `connection` sends or receives.
  std::size_t message = std::size_t{1} << 20;
  /// A peer that takes none of its pending output for this long is disconnected with `errc::peer_stalled`.
  std::chrono::milliseconds stall_timeout = std::chrono::seconds{30};
  /// The same, once the stream has been closed and is flushing in the background.
  std::chrono::milliseconds close_timeout = std::chrono::seconds{5};

  bool operator==(const stream_limits&) const = default;
};

enum class port_sharing : std::uint8_t {
  off,
  /// Among the cores of one `run_on_cores`, also for port 0. Another process is told that the address is in use.
  between_cores,
  /// With any socket of the same user that asks for it, as in a rolling restart.
  between_processes,
};

struct listen_options {
  port_sharing sharing = port_sharing::off;
  /// Zero means `SOMAXCONN`.
  int backlog = 0;
  /// For the streams that it accepts.
  stream_limits limits = {};
  socket_options socket = {};
};

struct connect_options {
  /// For the name lookup, and then for each address that is tried.
  std::chrono::milliseconds timeout = std::chrono::seconds{30};
  stream_limits limits = {};
  socket_options socket = {};
};

}  // namespace cotick
