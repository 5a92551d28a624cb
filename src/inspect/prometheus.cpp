#include <cotick/inspect/prometheus.hpp>

#include <fmt/format.h>

#include <iterator>

#include <cotick/cores/cores.hpp>
#include <cotick/task/dump.hpp>

namespace cotick {
namespace {

double plain(std::chrono::nanoseconds time) { return std::chrono::duration<double>(time).count(); }
std::uint64_t plain(std::uint64_t count) { return count; }

class exposition {
 public:
  explicit exposition(std::span<const loop_statistics> cores) : cores_(cores) {}

  /// Calls `write_samples(statistics)` for each core.
  void family(std::string_view name, std::string_view type, std::string_view help, auto write_samples) {
    name_ = name;
    fmt::format_to(std::back_inserter(text), "# HELP cotick_{0} {1}\n# TYPE cotick_{0} {2}\n", name, help, type);
    for (core_ = 0; core_ < cores_.size(); ++core_) write_samples(cores_[core_]);
  }

  template <class Value>
  void field(std::string_view name, Value loop_statistics::* member, std::string_view help) {
    family(name, name.ends_with("_total") ? "counter" : "gauge", help,
           [&](const loop_statistics& core) { sample(plain(core.*member)); });
  }

  void sample(auto value, std::string_view more_labels = "", std::string_view suffix = "") {
    fmt::format_to(std::back_inserter(text), "cotick_{}{}{{core=\"{}\"{}}} {}\n", name_, suffix, core_, more_labels,
                   value);
  }

  void samples(const histogram& values) {
    std::uint64_t so_far = 0;
    for (std::size_t index = 0; index < histogram::bounds_us.size(); ++index) {
      so_far += values.buckets[index];
      sample(so_far, fmt::format(",le=\"{}\"", plain(std::chrono::microseconds{histogram::bounds_us[index]})),
             "_bucket");
    }
    sample(values.count(), ",le=\"+Inf\"", "_bucket");
    sample(plain(values.sum), "", "_sum");
    sample(values.count(), "", "_count");
  }

  std::string text;

 private:
  std::span<const loop_statistics> cores_;
  std::string_view name_;
  std::size_t core_ = 0;
};

}  // namespace

task<std::vector<loop_statistics>> statistics_of_all_cores() {
  std::vector<loop_statistics> cores;
  for (std::size_t core = 0; core < core_count(); ++core) cores.push_back(co_await call_on(core, statistics));
  co_return cores;
}

task<std::string> dump_tasks_of_all_cores() {
  std::string text;
  for (std::size_t core = 0; core < core_count(); ++core) {
    const std::string tasks = co_await call_on(core, dump_tasks);
    text += fmt::format("core {}\n{}", core, tasks);
  }
  co_return text;
}

std::string to_prometheus(std::span<const loop_statistics> cores) {
  using core = loop_statistics;
  exposition out(cores);
  out.family("driver_info", "gauge", "The driver in use.",
             [&](const core& each) { out.sample(1, fmt::format(",driver=\"{}\"", each.driver)); });
  out.field("uptime_seconds", &core::uptime, "Time since the loop started.");
  out.field("busy_seconds_total", &core::busy, "CPU time of the loop's thread; its rate is the busy share.");
  out.field("tasks", &core::tasks, "Live tasks.");
  out.field("timers", &core::timers, "Pending sleeps, timers and deadlines.");
  out.field("connections", &core::connections, "Open TCP streams.");
  out.field("buffer_bytes", &core::buffer_bytes, "Memory in the buffers of streams.");
  out.field("turns_total", &core::turns, "Turns of the loop.");
  out.field("ticks_total", &core::ticks, "Ticks that began while a timer was pending.");
  out.field("tick_timeouts_total", &core::tick_timeouts, "Timeouts given to the kernel.");
  out.field("wakes_total", &core::wakes, "Sleeps, timers and deadlines that came due.");
  out.field("task_errors_total", &core::task_errors, "Exceptions that escaped a task or a callback.");
  out.field("slow_tasks_total", &core::slow_tasks, "Times that a task held the loop past the threshold.");
  out.field("dropped_log_lines_total", &core::log_lines_dropped, "Log lines lost to the rate limit or a slow sink.");
  out.field("accepted_total", &core::accepted, "Connections accepted.");
  out.field("refused_total", &core::refused, "Connections turned away at a limit, or for a bad PROXY header.");
  out.field("received_bytes_total", &core::bytes_received, "Bytes received.");
  out.field("sent_bytes_total", &core::bytes_sent, "Bytes sent.");
  out.field("received_messages_total", &core::messages_received, "Messages and datagrams received.");
  out.field("sent_messages_total", &core::messages_sent, "Messages and datagrams sent.");
  out.field("refused_sends_total", &core::sends_refused, "Messages that were too long or malformed to send.");
  out.field("slowed_inputs_total", &core::inputs_slowed, "Reads held back, for a rate or for filling an outbox.");
  out.field("deferred_inputs_total", &core::inputs_deferred, "Times that a peer used up its share of a turn.");
  out.family("disconnects_total", "counter", "TCP streams that ended, by reason.", [&](const core& each) {
    for (std::uint8_t reason = 0; reason < disconnect_reason_count; ++reason) {
      out.sample(each.disconnects[reason], fmt::format(",reason=\"{}\"", to_string(disconnect_reason{reason})));
    }
  });
  out.family("tick_lateness_seconds", "histogram", "How late each tick began.",
             [&](const core& each) { out.samples(each.tick_lateness); });
  return std::move(out.text);
}

}  // namespace cotick
