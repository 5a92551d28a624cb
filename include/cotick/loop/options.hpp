#pragma once

#include <chrono>
#include <cstddef>

#include <cotick/io/options.hpp>

namespace cotick {

/// `run` throws `std::invalid_argument` for a value out of range.
struct loop_options {
  /// From 1 ms to 1 hour. For 60 Hz, use `per_second(60)`.
  std::chrono::nanoseconds tick = std::chrono::milliseconds{10};

  driver_kind driver = driver_kind::automatic;

  /// Sleep through arriving input, and take it as one batch shortly before each tick. It saves CPU in a server that
  /// acts on input only at the next tick, and adds up to a tick to every other reply.
  bool tick_paced_input = false;

  /// Call `request_stop` on SIGINT and SIGTERM. A second signal abandons what the shutdown is waiting for.
  bool stop_on_signals = false;

  /// How long the main task has to return after the request to stop. The sockets are flushed in what it leaves.
  std::chrono::nanoseconds shutdown_timeout = std::chrono::seconds{5};

  /// How long `finally` tasks and offloaded calls have, from the request to stop, or from the end of the main task if
  /// that comes first. The default ends inside the 30 s that Kubernetes allows.
  std::chrono::nanoseconds finish_timeout = std::chrono::seconds{25};

  /// Log a task that holds up a tick for this long, at most once in five seconds. Zero turns that off.
  std::chrono::nanoseconds slow_task_threshold = std::chrono::milliseconds{100};

  uring_options uring = {};

  /// What the buffers of all this loop's streams may take. Near it, the peers that hold most are disconnected with
  /// `errc::over_budget`. At least 64 KiB.
  std::size_t buffer_budget = std::size_t{512} << 20;
};

/// The period of something that happens `times` a second.
constexpr std::chrono::nanoseconds per_second(double times) noexcept {
  return std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>(1 / times));
}

}  // namespace cotick
