// The side of the log that its callers see: marking, cleaning and limiting lines. log_writer.cpp delivers them.

#include <cotick/base/log.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/background.hpp"
#include "base/log_writer.hpp"

namespace cotick {
namespace detail {
namespace {

using clock = std::chrono::steady_clock;

constexpr std::size_t longest_text = 4000;

/// Each place may log this many lines at once, and then one in each interval.
constexpr int burst = 100;
constexpr std::chrono::milliseconds interval{100};

/// A token bucket, kept as the time at which it will be full again.
struct allowance {
  std::source_location place;
  clock::time_point full_at;
};

constinit thread_local log_context context;
constinit thread_local std::array<allowance, 16> allowances{};

bool take_allowance(std::source_location place) noexcept {
  // Should the table ever fill, the rest share its last entry.
  allowance& own = *std::find_if(allowances.begin(), allowances.end() - 1, [place](const allowance& each) {
    return each.place.line() == 0 || (each.place.line() == place.line() && each.place.column() == place.column());
  });
  const clock::time_point now = clock::now();
  if (own.full_at >= now + burst * interval) return false;
  own = {place, std::max(own.full_at, now) + interval};
  return true;
}

/// The text of an exception may come from a peer, who must not be able to forge a line or steer a terminal.
std::string one_line(std::string_view text) {
  std::string line;
  for (const char letter : text.substr(0, longest_text)) {
    const auto byte = static_cast<unsigned char>(letter);
    byte < ' ' || byte == 0x7f ? line += fmt::format("\\x{:02x}", byte) : line += letter;
  }
  if (text.size() > longest_text) line += "...";
  if (context.simulation_seed) line += fmt::format(" (simulation seed {})", *context.simulation_seed);
  return line;
}

}  // namespace

log_context& log_context::of_this_thread() noexcept { return context; }

void reset_log_limits() noexcept {
  allowances = {};
  context.dropped = 0;
}

void log(log_level level, std::string_view text, std::source_location place) noexcept {
  log_writer& writer = per_process<log_writer>::get();
  if (take_allowance(place)) {
    std::string task = context.running_task != nullptr ? context.running_task() : "";
    if (writer.try_queue({level, context.core, std::move(task), one_line(text)})) return;
  }
  ++context.dropped;
  writer.count_dropped();
}

}  // namespace detail

void set_log_sink(log_sink sink) {
  flush_log();
  detail::per_process<detail::log_writer>::get().set_sink(std::move(sink));
}

bool flush_log() noexcept {
  detail::log_writer* const writer = detail::per_process<detail::log_writer>::find();
  return writer == nullptr || writer->flush();
}

}  // namespace cotick
