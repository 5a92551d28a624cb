#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>

#include <cotick/base/log.hpp>

namespace cotick::detail {

/// The thread that calls the sink, and the bounded queue in front of it. The lock is never held across that call.
class log_writer {
 public:
  log_writer();

  /// Returns false if there is no room.
  bool try_queue(log_line line);
  /// The writer reports these in a line of its own, at most once a second.
  void count_dropped();

  bool flush();
  void set_sink(log_sink sink);

 private:
  using clock = std::chrono::steady_clock;

  void start_thread();
  [[noreturn]] void work();
  log_line take(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_written_;
  std::deque<log_line> queue_;
  std::uint64_t unreported_ = 0;
  clock::time_point next_report_;
  std::optional<clock::time_point> writing_since_;
  bool started_ = false;
};

}  // namespace cotick::detail
