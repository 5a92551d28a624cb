#pragma once

#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include <cotick/cotick.hpp>

using namespace cotick;
using namespace std::chrono_literals;

using scenario = std::function<task<>()>;
using lines = std::vector<std::string>;

template <>
struct doctest::StringMaker<lines> {
  static String convert(const lines& shown) {
    std::string joined;
    for (const std::string& line : shown) joined += "[" + line + "]";
    return joined.c_str();
  }
};

/// The driver that a loop must get by default: io_uring, unless the kernel refuses one or COTICK_DRIVER says otherwise.
const char* default_driver();

/// Calls `use` in a subcase for each real driver, with `options` set for it and the name that it must report.
void for_real_drivers(loop_options options, const std::function<void(loop_options, std::string_view)>& use);

/// These check which driver ran, so that a fallback to epoll cannot pass for io_uring.
void simulate(const scenario& body, loop_options options = {});
void on_real_drivers(const scenario& body, loop_options options = {.tick = 1ms});
void on_every_driver(const scenario& body, loop_options options = {.tick = 1ms});

/// Runs `body` in a child process, and returns what it wrote to stderr.
struct child_outcome {
  std::string errors;
  bool aborted;
};
child_outcome in_child_process(const std::function<void()>& body);

/// Runs `body` on each of two cores, on each real driver.
void on_both_cores(const scenario& body, core_options options = {});

/// Runs `body` on core 0 of two, and stops both afterwards.
void on_two_cores(const scenario& body, core_options options = {});

void check_stops_with(std::string_view message, const std::function<void()>& misuse);

/// What is logged while `body` runs.
std::vector<log_line> log_of(const std::function<void()>& body);
std::string stderr_of(const std::function<void()>& body);
std::size_t open_descriptors();
std::size_t resident_bytes();

/// Sanitizers keep freed memory aside, so figures about memory mean nothing under them.
bool sanitized();

/// Computes, or in a simulation pretends to, without letting the loop run.
void hold_the_loop(std::chrono::milliseconds length);

/// Bytes that differ from place to place, so that loss or reordering shows.
std::string pattern(std::size_t size, std::uint64_t seed = 0);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// The text of a received view, or the error's.
inline std::string text(const result<std::string_view>& received) {
  return received ? std::string(*received) : "error: " + received.error().message();
}

template <class Peer>
struct two_ends {
  two_ends(Peer near, Peer far) : client(std::move(near)), server(std::move(far)) {}
  Peer client;
  Peer server;
};

task<two_ends<tcp_stream>> stream_pair(stream_limits server_limits = {}, socket_options socket = {});
task<two_ends<connection>> connection_pair(framing& format, stream_limits server_limits = {},
                                           socket_options socket = {});
inline constexpr socket_options tiny_buffers{.send_buffer = 4096, .receive_buffer = 4096};

task<connection> dial(address where, framing& format = line_framing());

/// Reads until the input ends, and returns the bytes and why it ended.
task<std::pair<std::string, std::error_code>> read_to_end(tcp_stream& stream);

/// Waits until `condition` holds. Throws after ten seconds.
task<> until(std::function<bool()> condition);

inline task<> forever() { co_await sleep_ticks(timing_wheel::never); }

/// Runs a function when destroyed, to show when and in what order tasks end.
class on_exit_call {
 public:
  explicit on_exit_call(std::function<void()> function) : function_(std::move(function)) {}
  on_exit_call(const on_exit_call&) = delete;
  ~on_exit_call() { function_(); }

 private:
  std::function<void()> function_;
};

inline on_exit_call logs(lines& log, std::string entry) {
  return on_exit_call([&log, entry = std::move(entry)] { log.push_back(entry); });
}
