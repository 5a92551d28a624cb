#include "common/measure.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <fstream>
#include <limits>
#include <stdexcept>

#include "common/flags.hpp"

namespace {

constinit thread_local std::uint64_t allocations = 0;

}  // namespace

// Counting here and not in operator new takes in the C libraries too.
// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,*-inconsistent-declaration-parameter-name)
extern "C" void* __libc_malloc(std::size_t size);
extern "C" void* malloc(std::size_t size) noexcept { return ++allocations, __libc_malloc(size); }
// NOLINTEND(*-reserved-identifier,*-identifier-naming,*-inconsistent-declaration-parameter-name)

namespace bench {
namespace {

using std::chrono::nanoseconds;

std::map<std::string, void (*)()>& workloads() {
  static std::map<std::string, void (*)()> all;
  return all;
}

std::string figures;

nanoseconds read_clock(clockid_t which) noexcept {
  timespec time{};
  clock_gettime(which, &time);
  return std::chrono::seconds{time.tv_sec} + nanoseconds{time.tv_nsec};
}

}  // namespace

settings given;

workload::workload(const char* name, void (*run)()) noexcept { workloads()[name] = run; }

nanoseconds monotonic_now() noexcept { return read_clock(CLOCK_MONOTONIC); }
nanoseconds thread_cpu_time() noexcept { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

nanoseconds cpu_time(pid_t process) {
  clockid_t clock{};
  if (clock_getcpuclockid(process, &clock) != 0) throw std::runtime_error("the server is gone");
  return read_clock(clock);
}

double resident_bytes(pid_t process) {
  double pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process != 0 ? process : getpid())) >> pages >> pages;
  return pages * getpagesize();
}

void report(const std::string& name, double value) {
  figures += fmt::format("{}\"{}\": {}", figures.empty() ? "" : ", ", name, value);
}

void report_quantiles(const std::string& name, std::vector<double> samples) {
  if (samples.empty()) throw std::runtime_error("there are no samples of " + name);
  std::ranges::sort(samples);
  for (const auto& [suffix, share] : {std::pair{"_p50", 0.5}, {"_p99", 0.99}, {"_p999", 0.999}, {"_max", 1.0}}) {
    report(name + suffix, samples[static_cast<std::size_t>(share * static_cast<double>(samples.size() - 1))]);
  }
}

void announce_port(std::uint16_t port) {
  fmt::print("{}\n", port);
  static_cast<void>(std::fflush(stdout));
}

meter::meter()
    : cpu_(cpu_time(given.server_pid)), began_(monotonic_now()), work_(work_done), allocations_(allocations) {}

void meter::finish(double expected_per_second) const {
  const auto allocated = static_cast<double>(allocations - allocations_);
  const auto cpu_ns = static_cast<double>((cpu_time(given.server_pid) - cpu_).count());
  const auto wall_ns = static_cast<double>((monotonic_now() - began_).count());
  const auto work = static_cast<double>(work_done - work_);
  if (work == 0) throw std::runtime_error("no work was done");

  report("cpu_ns", cpu_ns / work);
  report("cpu_percent", 100 * cpu_ns / wall_ns);
  report("per_second", work / wall_ns * 1e9);
  if (given.server_pid == 0) report("allocations", allocated / work);
  if (expected_per_second > 0) report("work_share", work / wall_ns * 1e9 / expected_per_second);
}

bool phases::more() {
  // Rounds can be so short that a clock reading in each would show.
  constexpr std::uint64_t work_between_readings = 256;
  if (work_done < next_reading_) return true;
  next_reading_ = work_done + work_between_readings;

  if (!meter_) {
    if (monotonic_now() - began_ >= given.warm_up()) meter_.emplace();
  } else if (meter_->expired()) {
    meter_->finish();
    return false;
  }
  return true;
}

double expected_wakes() { return given.size * 100 / ((1 + given.longest_delay) / 2.0); }

}  // namespace bench

int main(int argc, char** argv) {
  using bench::given;
  constexpr int most = std::numeric_limits<int>::max();
  std::vector<std::string> names;
  for (const auto& [name, run] : bench::workloads()) names.push_back(name);

  flags command_line("One contender of the benchmarks; ./run bench drives it");
  std::string chosen = names.front();
  command_line.add("--workload", chosen, names, "What to run");
  command_line.add("--variant", given.variant, "Which of this program's contenders");
  command_line.add("--size", given.size, 1, most, "How many sleepers, timers or connections");
  command_line.add("--bytes", given.bytes, 1, most, "The size of a message");
  command_line.add("--pipeline", given.pipeline, 1, most, "Messages in flight on each connection");
  command_line.add("--longest-delay", given.longest_delay, 1, most, "Sleeps last from 1 tick to this many");
  command_line.add("--entities", given.entities, 0, most, "Sleepers in the game load");
  command_line.add("--paced", given.paced, 0, 1, "1 for tick-paced input");
  command_line.add("--seed", given.seed, 1, most, "For the delays");
  command_line.add("--warm-up-ms", given.warm_up_ms, 0, 600'000, "Before measuring");
  command_line.add("--measure-ms", given.measure_ms, 1, 600'000, "How long to measure");
  command_line.add("--port", given.port, 0, UINT16_MAX, "Of the server, on loopback");
  command_line.add("--server-pid", given.server_pid, 0, most, "Whose CPU time to measure");
  command_line.add("--certificates", given.certificates, "A folder with certificate.pem and key.pem");

  return command_line.run(argc, argv, [&] {
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    alarm(static_cast<unsigned>((given.warm_up_ms + given.measure_ms) / 1000 +
                                120));  // So that even a server ends by itself.

    bench::dice *= static_cast<std::uint64_t>(given.seed);
    bench::workloads().at(chosen)();
    fmt::print("{{{}}}\n", bench::figures);
  });
}
