#pragma once

#include <chrono>
#include <cstdint>

namespace cotick {

enum class driver_kind : std::uint8_t {
  automatic,  ///< What COTICK_DRIVER names; without it io_uring, or epoll where io_uring cannot start.
  io_uring,
  epoll,
};

/// Settings of the io_uring driver. No size limits how much work a loop can do: a full ring only costs a retry.
struct uring_options {
  unsigned submission_entries = 1024;
  unsigned completion_entries = 4096;
  /// Buffers that all sockets receive into. A power of two, at most 32,768.
  unsigned receive_buffers = 128;
  unsigned receive_buffer_size = 16 * 1024;
  /// While many sockets are busy, the loop lets arrivals wait up to this long, so as to wake once for a batch of them.
  /// It never delays a tick. Zero turns it off, and the most is 1 ms. The epoll driver follows it too.
  std::chrono::nanoseconds batch_wait = std::chrono::microseconds{250};
};

/// Settings of the kernel's socket.
struct socket_options {
  /// `TCP_NODELAY`. cotick joins small messages itself, so the kernel need not hold them back.
  bool no_delay = true;
  /// `SO_SNDBUF` and `SO_RCVBUF`, in bytes. Zero leaves them to the kernel.
  int send_buffer = 0;
  int receive_buffer = 0;
  /// After this much silence the kernel probes a TCP peer, and gives up on it after as long again. Zero turns that off.
  std::chrono::seconds keepalive = std::chrono::minutes{1};
  /// Whether a socket on `::` leaves IPv4 to another. By default it takes both, whatever the system's setting is.
  bool ipv6_only = false;
};

}  // namespace cotick
