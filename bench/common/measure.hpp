#pragma once

// What every contender shares: its flags, its dice, and how it measures and reports. See docs/benchmarks.md.

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

struct settings {
  std::string variant;
  int size = 1000;
  int bytes = 64;
  int pipeline = 1;
  int longest_delay = 200;
  int entities = 0;
  int paced = 0;
  int seed = 1;
  int warm_up_ms = 300;
  int measure_ms = 1000;
  int port = 0;
  int server_pid = 0;
  std::string certificates;  ///< A folder with certificate.pem and key.pem.

  std::size_t count() const { return static_cast<std::size_t>(size); }
  std::chrono::milliseconds warm_up() const { return std::chrono::milliseconds{warm_up_ms}; }
  std::chrono::milliseconds window() const { return std::chrono::milliseconds{measure_ms}; }
};

/// The flags of this run.
extern settings given;

/// Makes a workload of this program available as `--workload NAME`.
struct workload {
  workload(const char* name, void (*run)()) noexcept;
};

/// A xorshift generator: cheap enough not to hide what is being measured.
inline constinit thread_local std::uint64_t dice = 0x9e3779b97f4a7c15;
inline std::uint32_t random_below(std::uint32_t bound) noexcept {
  dice ^= dice << 13, dice ^= dice >> 7, dice ^= dice << 17;
  return static_cast<std::uint32_t>((dice >> 32) * bound >> 32);
}

inline int next_delay() noexcept {
  return 1 + static_cast<int>(random_below(static_cast<std::uint32_t>(given.longest_delay)));
}

/// The smaller of two draws is how long a sleeper found in mid-sleep has left, so the load is steady from the start.
inline int first_delay() noexcept { return std::min(next_delay(), next_delay()); }

/// Units of work done by this thread: wakes, messages, round trips.
inline constinit thread_local std::uint64_t work_done = 0;

std::chrono::nanoseconds monotonic_now() noexcept;
std::chrono::nanoseconds cpu_time(pid_t process = 0);
std::chrono::nanoseconds thread_cpu_time() noexcept;
double resident_bytes(pid_t process = 0);

/// Adds a figure to the JSON line that the program prints at its end.
void report(const std::string& name, double value);
void report_quantiles(const std::string& name, std::vector<double> samples);

/// The harness connects once it has read this line.
void announce_port(std::uint16_t port);

/// Measures from construction to `finish`: the CPU of the server if there is one, or else of this process.
class meter {
 public:
  meter();

  bool expired() const noexcept { return monotonic_now() - began_ >= given.window(); }

  /// With `expected_per_second`, also reports what share of that work was done.
  void finish(double expected_per_second = 0) const;

 private:
  std::chrono::nanoseconds cpu_;
  std::chrono::nanoseconds began_;
  std::uint64_t work_;
  std::uint64_t allocations_;
};

/// Meters a workload that drives itself in rounds: `for (phases run; run.more();) ...`.
class phases {
 public:
  bool more();

 private:
  std::chrono::nanoseconds began_ = monotonic_now();
  std::uint64_t next_reading_ = 0;
  std::optional<meter> meter_;
};

/// Wakes a second of `given.size` sleepers.
double expected_wakes();

/// Ticks that the worst-tick workload runs for: past the first cascade from skynet's second level.
inline constexpr int worst_tick_length = 17'000;

/// The game load. Snapshots begin with the time at which they were due.
namespace game {
inline constexpr std::size_t room_size = 20;
inline constexpr int frame_ticks = 5;
inline constexpr int idle_ticks = 3000;
inline constexpr std::size_t input_bytes = 32;
inline constexpr std::size_t snapshot_bytes = 256;
}  // namespace game

}  // namespace bench
