#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>

#include <cotick/task/task_group.hpp>

namespace cotick {

/// Thrown by `run` when `finally` tasks or offloaded calls failed in a shutdown, or were given up. The text lists them.
class abandoned_work : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

namespace detail {

/// A call that is running, or queued to run, on another thread. It is owed for as long as it is linked.
struct owed_call : list_node {
  const task_origin* caller = nullptr;
  std::uint64_t serial = 0;
  std::atomic<bool> abandoned = false;  ///< Tells that thread not to start it.
};

/// What one loop must see finished before it ends.
class owed_work {
 public:
  /// The tasks of core-locals may go on starting `finally` tasks for as long as they live. So a shutdown first waits
  /// for those of all other tasks, then cancels the core-locals' tasks, and only then waits for all.
  enum class extent : std::uint8_t { first_wave, all };

  explicit owed_work(scheduler& home) noexcept;

  /// Runs `body` as a task that no cancel reaches.
  void start(task<> body, std::source_location where = {});
  void add(owed_call& call) noexcept;

  bool has_tasks(extent which) const noexcept {
    return !tasks_.empty() || (which == extent::all && !later_tasks_.empty());
  }
  /// Whether any such task is running, or has been started since this was last asked.
  bool take_activity(extent which) noexcept;

  /// Calls are numbered, so that a wait can leave out later ones: a background task may never stop making them.
  std::uint64_t next_serial() const noexcept { return next_serial_; }
  bool has_calls_before(std::uint64_t serial) const noexcept {
    return !calls_.empty() && calls_.front()->serial < serial;
  }

  /// Gives up on all of it, and adds it to `abandoned`. Call it between steps.
  void abandon();
  /// A list of what was given up, and of `failures` that ended with an error. Empty if there is neither.
  std::string losses(std::uint64_t failures) const;

  /// Whether any loop of this process has given up on a call, which may therefore never return.
  static bool any_call_abandoned() noexcept;

 private:
  library_group tasks_;
  library_group later_tasks_;
  list<owed_call> calls_;
  std::uint64_t next_serial_ = 0;
  bool started_ = false;
  bool started_later_ = false;
  std::map<std::string, std::size_t> abandoned_;
};

}  // namespace detail
}  // namespace cotick
