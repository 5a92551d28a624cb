#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include <cotick/loop/loop.hpp>

namespace cotick::detail {

/// Counts what the cores of one run must wait for after a stop: each `serve`, and each connection that has moved.
struct handler_census {
  std::atomic<std::size_t> holds = 0;
  std::atomic<std::chrono::milliseconds> longest_grace{};
};

/// One count in a census. It may be released on any thread.
class grace_hold : immovable {
 public:
  grace_hold(std::shared_ptr<handler_census> census, std::chrono::milliseconds grace) noexcept;
  ~grace_hold() { --census_->holds; }

 private:
  std::shared_ptr<handler_census> census_;
};

/// One core's side of the time from the request to stop until no handler is left on any core.
///
/// Until then a handler may move here or call here, and use the locals of the main task. So that task is held up, in
/// `serve` or in `stop_requested`.
class grace_period {
 public:
  std::shared_ptr<handler_census> census = std::make_shared<handler_census>();

  /// The handlers of connections that have moved here. They are cancelled when the grace runs out.
  library_group guests;

  /// Call it once the loop is stopping. Returns whether there is anything to wait for.
  bool begin();
  bool is_running() const noexcept { return !watcher_.empty(); }
  task<> ended() { return watcher_.join(); }

 private:
  task<> watch();
  task<> holds_released(std::int64_t deadline) const;

  background_group watcher_;
};

}  // namespace cotick::detail
