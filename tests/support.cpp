#include "support.hpp"

#include <linux/io_uring.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <thread>

extern "C" [[gnu::weak]] void __sanitizer_print_stack_trace();  // NOLINT(*-reserved-identifier,*-identifier-naming)

namespace {

simulation* running_simulation = nullptr;

task<> on_driver(std::string_view expected, task<> body) {
  CHECK(statistics().driver == expected);
  detail::rename_running_task(body.location());
  co_await body;
}

}  // namespace

const char* default_driver() {
  const char* const forced = std::getenv("COTICK_DRIVER");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  if (forced != nullptr && strcasecmp(forced, "epoll") == 0) return "epoll";
  static const bool allowed = [] {
    io_uring_params parameters{};
    const auto ring = static_cast<int>(syscall(SYS_io_uring_setup, 1, &parameters));
    if (ring < 0) MESSAGE("io_uring is denied here, so only epoll is tested");
    return ring >= 0 && close(ring) == 0;
  }();
  return allowed ? "io_uring" : "epoll";
}

void for_real_drivers(loop_options options, const std::function<void(loop_options, std::string_view)>& use) {
  options.slow_task_threshold = 0s;
  SUBCASE("default driver") { use(options, default_driver()); }
  SUBCASE("epoll") {
    options.driver = driver_kind::epoll;
    use(options, "epoll");
  }
}

void simulate(const scenario& body, loop_options options) {
  simulation world{1};
  running_simulation = &world;
  const on_exit_call forget([] { running_simulation = nullptr; });
  world.run(body(), options);
}

void on_real_drivers(const scenario& body, loop_options options) {
  for_real_drivers(options, [&](loop_options chosen, std::string_view name) { run(on_driver(name, body()), chosen); });
}

void on_both_cores(const scenario& body, core_options options) {
  options.count = 2;
  for_real_drivers(options.loop, [&](loop_options chosen, std::string_view name) {
    options.loop = chosen;
    run_on_cores([&] { return on_driver(name, body()); }, options);
  });
}

void on_two_cores(const scenario& body, core_options options) {
  const scenario main = [&]() -> task<> {
    if (core_index() != 0) co_return co_await stop_requested();
    co_await body();
    stop_all_cores();
  };
  on_both_cores(main, options);
}

void on_every_driver(const scenario& body, loop_options options) {
  options.slow_task_threshold = 0s;
  SUBCASE("simulation") { simulate(body, options); }
  on_real_drivers(body, options);
}

std::vector<log_line> log_of(const std::function<void()>& body) {
  std::vector<log_line> logged;
  {
    set_log_sink([&logged](const log_line& line) { logged.push_back(line); });
    const on_exit_call restore([] { set_log_sink({}); });
    body();
  }
  return logged;
}

std::string stderr_of(const std::function<void()>& body) {
  const int capture = memfd_create("stderr", 0);
  const int original = dup(STDERR_FILENO);
  const on_exit_call restore([&] {
    dup2(original, STDERR_FILENO);
    close(original);
    close(capture);
  });
  dup2(capture, STDERR_FILENO);
  body();
  flush_log();
  std::ifstream written("/proc/self/fd/" + std::to_string(capture));
  return {std::istreambuf_iterator<char>(written), {}};
}

child_outcome in_child_process(const std::function<void()>& body) {
  int status = 0;
  std::string errors = stderr_of([&] {
    const pid_t child = fork();
    if (child == 0) {
      static_cast<void>(std::signal(SIGABRT, SIG_DFL));
      [&]() noexcept { body(); }();
      _exit(0);
    }
    waitpid(child, &status, 0);
  });
  return {std::move(errors), WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT};
}

void check_stops_with(std::string_view message, const std::function<void()>& misuse) {
  const child_outcome outcome = in_child_process(misuse);
  CAPTURE(outcome.errors);
  CHECK(outcome.aborted);
  CHECK(contains(outcome.errors, message));
}

std::size_t open_descriptors() {
  return static_cast<std::size_t>(std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd")));
}

std::size_t resident_bytes() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<std::size_t>(getpagesize());
}

bool sanitized() { return __sanitizer_print_stack_trace != nullptr; }

void hold_the_loop(std::chrono::milliseconds length) {
  running_simulation != nullptr ? running_simulation->stall_for(length) : std::this_thread::sleep_for(length);
}

std::string pattern(std::size_t size, std::uint64_t seed) {
  std::mt19937_64 dice(seed);
  std::string bytes;
  while (bytes.size() < size) bytes += bytes_of(dice());
  bytes.resize(size);
  return bytes;
}

task<two_ends<tcp_stream>> stream_pair(stream_limits server_limits, socket_options socket) {
  listener door = listen(address::loopback(), {.limits = server_limits, .socket = socket}).value();
  const connect_options options{.socket = socket};
  auto client = co_await connect(door.local_address(), options);
  tcp_stream near = std::move(client).value();  // Before accepting, which would wait for ever had it failed.
  auto server = co_await door.accept();
  co_return two_ends(std::move(near), std::move(server).value());
}

task<two_ends<connection>> connection_pair(framing& format, stream_limits server_limits, socket_options socket) {
  auto ends = co_await stream_pair(server_limits, socket);
  co_return two_ends(connection(std::move(ends.client), format), connection(std::move(ends.server), format));
}

task<connection> dial(address where, framing& format) {
  auto stream = co_await connect(where);
  co_return connection(std::move(stream).value(), format);
}

task<std::pair<std::string, std::error_code>> read_to_end(tcp_stream& stream) {
  std::string all;
  for (;;) {
    const auto bytes = co_await stream.read_some();
    if (!bytes) co_return std::pair(std::move(all), bytes.error());
    all += *bytes;
  }
}

task<> until(std::function<bool()> condition) {
  const std::int64_t deadline = now() + 10s / tick_length();
  while (!condition()) {
    if (now() > deadline) throw std::runtime_error("the awaited condition never held");
    co_await sleep_ticks(1);
  }
}
