#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cotick {

/// Counts durations in fixed buckets, from 50 µs to a second.
struct histogram {
  /// The upper bound of each bucket but the last, which has none.
  static constexpr auto bounds_us = std::to_array<std::int64_t>(
      {50, 100, 250, 500, 1'000, 2'500, 5'000, 10'000, 25'000, 50'000, 100'000, 250'000, 1'000'000});

  std::array<std::uint64_t, bounds_us.size() + 1> buckets{};
  std::chrono::nanoseconds sum{};

  void record(std::chrono::nanoseconds value) noexcept;
  std::uint64_t count() const noexcept;

  /// The bound of the bucket that holds quantile `share` (0 to 1), or twice the last bound if it lies beyond.
  std::chrono::microseconds quantile(double share) const noexcept;

  /// What was recorded after the snapshot `earlier`.
  histogram since(const histogram& earlier) const noexcept;
};

enum class disconnect_reason : std::uint8_t {
  closed,         ///< This side closed first.
  peer_closed,    ///< The peer ended its output, then this side closed.
  network_error,  ///< A reset, for instance.
  outbox_full,
  peer_stalled,
  protocol_error,  ///< The peer broke the rules of the framing or of TLS.
  burst_too_large,
  message_stalled,
  over_budget,
  peer_vanished,  ///< Its system stopped answering, as keepalive found.
};
inline constexpr std::size_t disconnect_reason_count = 10;

std::string_view to_string(disconnect_reason reason) noexcept;

/// A snapshot of one loop. Counts run from the start of the loop, except for those under "now".
struct loop_statistics {
  std::string_view driver;  ///< "io_uring", "epoll" or "simulation".
  std::chrono::nanoseconds uptime{};
  std::chrono::nanoseconds busy{};  ///< CPU time of the loop's thread.

  // Now.
  std::size_t tasks = 0;
  std::size_t timers = 0;  ///< Sleeps, timers and deadlines in the wheel.
  std::size_t connections = 0;
  std::size_t buffer_bytes = 0;  ///< What counts against `loop_options::buffer_budget`.

  std::uint64_t turns = 0;
  std::uint64_t ticks = 0;          ///< Ticks that began while a timer was pending.
  std::uint64_t tick_timeouts = 0;  ///< Timeouts given to the kernel: SQEs on io_uring.
  std::uint64_t wakes = 0;          ///< Sleeps, timers and deadlines that came due.
  std::uint64_t task_errors = 0;    ///< Exceptions that went to the error hook.
  std::uint64_t slow_tasks = 0;     ///< Times that the loop was held past `slow_task_threshold`.
  std::uint64_t log_lines_dropped = 0;
  histogram tick_lateness;  ///< How long after its place on the grid each tick began.

  std::uint64_t accepted = 0;
  std::uint64_t refused = 0;  ///< Turned away by `serve` at a limit, or for a bad PROXY header.
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t messages_received = 0;  ///< On connections and UDP sockets.
  std::uint64_t messages_sent = 0;
  std::uint64_t sends_refused = 0;  ///< Messages and datagrams that were too long, or that their framing cannot carry.
  std::uint64_t inputs_slowed = 0;  ///< Times that a read was held back, for a rate or for filling an outbox.
  std::uint64_t inputs_deferred = 0;  ///< Times that a peer used up its share of a turn.
  std::array<std::uint64_t, disconnect_reason_count> disconnects{};

  /// The share of its uptime for which the loop has used the CPU, from 0 to 1.
  double busy_share() const noexcept;
  std::uint64_t disconnects_for(disconnect_reason reason) const noexcept {
    return disconnects[static_cast<std::size_t>(reason)];
  }
};

/// The statistics of this thread's loop.
loop_statistics statistics();

}  // namespace cotick
