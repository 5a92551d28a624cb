#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <utility>

#include <cotick/loop/run.hpp>

namespace cotick {

/// What goes wrong in a simulation: nothing, by default. Chances run from 0 to 1; times round up to whole ticks.
struct simulation_faults {
  /// One way. Each delivery takes `latency` plus a random share of `jitter`; TCP keeps its order regardless.
  std::chrono::milliseconds latency{0};
  std::chrono::milliseconds jitter{0};

  /// The chance that a TCP read or write moves only some of its bytes.
  double short_io = 0;
  /// The chance that a TCP write resets its connection.
  double reset = 0;
  /// The chance that a TCP write finds its connection cut off, both ways, for `partition_length`.
  double partition = 0;
  std::chrono::milliseconds partition_length{2000};

  /// The chance that the loop oversleeps by `stall_length` when it waits.
  double stall = 0;
  std::chrono::milliseconds stall_length{500};

  /// Run the tasks that are ready together in a random order.
  bool shuffle = false;

  /// The chances that a UDP datagram is lost, arrives twice, or is overtaken by later ones.
  double loss = 0;
  double duplication = 0;
  double reordering = 0;
};

/// Thrown when no task can ever run again. The text names the seed and lists the tasks.
class deadlock : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

namespace detail {
class virtual_network;
}

/// Runs unchanged handlers on virtual time and a virtual network. One seed always gives the same run.
///
/// Handlers take no time and idle time is skipped. `listen`, `connect` and UDP work among the tasks of the
/// simulation, and touch no real socket.
class simulation {
 public:
  /// A simulation that never idles still advances, a tick in this many turns.
  static constexpr int turns_per_tick = 1000;

  simulation() = default;
  explicit simulation(std::integral auto seed, const simulation_faults& initial = {}) noexcept
      : faults(initial), seed_(static_cast<std::uint64_t>(seed)) {}

  /// Like `cotick::run`. Each call starts afresh from the seed. Any failure names the seed in the log.
  ///
  /// An exception that escapes a spawned task or a callback ends the run and is rethrown, unless an error hook is set.
  template <class T>
  T run(task<T> main, loop_options options = {}) {
    const running scope(*this);
    return detail::run_on(make_driver(options), std::move(main), options);
  }

  /// These four are for a task of the running simulation.
  /// Cuts the whole network off: TCP delivers late, and UDP not at all.
  void partition_for(std::chrono::nanoseconds length);
  /// Cuts off only the TCP connection that has `local` at one end, as when one player's link dies silently.
  void partition_for(std::chrono::nanoseconds length, const address& local);
  /// Makes time pass as if the caller had blocked the loop.
  void stall_for(std::chrono::nanoseconds length);
  void reset_connections();

  std::uint64_t seed() const noexcept { return seed_; }

  /// A digest of every delivery of the last run, with its tick. Two runs that behaved alike have the same one.
  std::uint64_t trace() const noexcept { return trace_; }

  /// May be changed during a run.
  simulation_faults faults;

  /// Past this much virtual time, `run` throws `deadlock`. A ticker would otherwise keep a stuck test going for ever.
  std::chrono::nanoseconds time_limit = std::chrono::nanoseconds::max();

 private:
  friend detail::virtual_network;

  class running : detail::immovable {
   public:
    explicit running(const simulation& owner);
    ~running();

   private:
    int exceptions_before_ = std::uncaught_exceptions();
  };

  std::unique_ptr<detail::driver> make_driver(const loop_options& options);
  detail::virtual_network& network() const noexcept;

  std::uint64_t seed_ = 0;
  std::uint64_t trace_ = 0;
  detail::virtual_network* network_ = nullptr;
};

}  // namespace cotick
