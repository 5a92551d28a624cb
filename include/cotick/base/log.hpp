#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>

namespace cotick {

enum class log_level : std::uint8_t {
  warning,
  error,
  fatal,  ///< The program stops after this line.
};

/// One thing that cotick has to say.
struct log_line {
  log_level level;
  std::optional<std::size_t> core;  ///< Absent if it came from a thread that runs no loop.
  std::string task;                 ///< The function of the task that it is about, or empty.
  std::string text;                 ///< One line: control characters are escaped.
};

using log_sink = std::function<void(const log_line&)>;

/// Sends everything that cotick logs, in the whole process, to `sink`. An empty one stands for stderr.
///
/// Any thread may call this; it flushes first. The sink runs on a thread of its own, one line at a time, so it may
/// block. Lines that pile up behind it, or come in a flood, are dropped and counted.
void set_log_sink(log_sink sink);

/// Waits until the sink has taken every line so far, and returns false if that took more than a second.
/// `run` does this as it returns, and so does the process as it exits.
bool flush_log() noexcept;

namespace detail {

/// Queues a line without waiting. Each place that calls this has its own rate limit, so a flood hides nothing else.
void log(log_level level, std::string_view text, std::source_location place = std::source_location::current()) noexcept;

/// What the lines of one thread are marked with. The layers above fill it in.
struct log_context {
  std::optional<std::size_t> core;
  std::string (*running_task)() = nullptr;
  std::optional<std::uint64_t> simulation_seed;
  std::uint64_t dropped = 0;

  static log_context& of_this_thread() noexcept;
};

/// Gives this thread a full allowance of lines, and sets its count of dropped ones to zero.
void reset_log_limits() noexcept;

}  // namespace detail
}  // namespace cotick
