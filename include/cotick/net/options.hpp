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
  /// A peer that is sent more while it is this far behind is disconnected with `errc::outbox_full`. What was queued in
  /// the present turn does not count, nor does the largest burst that it is still working through.
  std::size_t outbox = std::size_t{1} << 20;
  /// The longest message that a `connection` sends or receives.
  std::size_t message = std::size_t{1} << 20;
  /// A peer that takes none of its pending output for this long is disconnected with `errc::peer_stalled`.
  std::chrono::milliseconds stall_timeout = std::chrono::seconds{30};
  /// The same, once the stream has been closed and is flushing in the background.
  std::chrono::milliseconds close_timeout = std::chrono::seconds{5};
  /// A `send` that takes one turn's output past this, and past `outbox`, disconnects with `errc::burst_too_large`.
  std::size_t burst = std::size_t{16} << 20;
  /// A peer that leaves a message unfinished for this long, and sends under 16 KiB in that time, is disconnected with
  /// `errc::message_stalled`.
  std::chrono::milliseconds message_timeout = std::chrono::minutes{1};
  /// Reads wait so as to keep to these rates, after a burst of a second's worth. Nothing is dropped. Zero means none.
  std::size_t bytes_per_second = 0;
  std::size_t messages_per_second = 0;
  /// A peer whose input fills an outbox is slowed, but may still add this many bytes a second to it.
  std::size_t relay_floor = std::size_t{16} << 10;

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
  /// Zero means as many as `net.core.somaxconn` allows.
  int backlog = 0;
  /// For the streams that it accepts.
  stream_limits limits = {};
  socket_options socket = {};
  /// Each connection must begin with a header of the PROXY protocol, version 1 or 2, whose client is then its
  /// `peer_address`. Whoever can reach the port can claim any address, so only the proxy should be able to.
  bool proxy_protocol = false;
};

struct connect_options {
  /// For the name lookup, and then for each address that is tried.
  std::chrono::milliseconds timeout = std::chrono::seconds{30};
  stream_limits limits = {};
  socket_options socket = {};
};

}  // namespace cotick
