#pragma once

// How the layers above plug into a loop.

#include <cstddef>
#include <cstdint>
#include <exception>

#include <cotick/base/list.hpp>

namespace cotick::detail {

/// Something that holds a descriptor, and that the loop must see closed before it ends.
class loop_resource : public list_node {
 public:
  virtual void on_stop_requested() {}
  /// Starts closing; may be called again. Once done, now or in a later turn, the resource calls `loop::retire`.
  virtual void on_loop_end() = 0;
  /// Gives up on whatever is left to flush.
  virtual void on_shutdown_timeout() {}

  /// The memory that a peer makes it hold, which `on_over_budget` gives up. See `buffer_budget`.
  virtual std::size_t bytes_held() const noexcept { return 0; }
  virtual void on_over_budget() {}

 protected:
  ~loop_resource() = default;
};

/// Work that other threads leave for a loop. Only a loop that has one pays for the atomics.
class work_source {
 public:
  /// Returns false if work is waiting. After true, the next arrival must wake the driver.
  virtual bool prepare_to_block() = 0;
  virtual void collect() = 0;

  /// The loop has been asked to stop. Returns true if handlers that may use this loop get a grace period, at the end
  /// of which it calls `loop::tell_main_to_stop`.
  virtual bool begin_grace() = 0;
  /// `loop::main_ended` or `loop::idles_for_crew` has changed.
  virtual void on_stage_changed() = 0;

 protected:
  ~work_source() = default;
};

/// What a loop brings to a meeting of its crew. Each gets back the greatest value that any of them brought.
struct shutdown_news {
  std::int64_t ending_began = 0;  ///< The tick of the request to stop, or of the main task's end if that came first.
  bool busy = false;              ///< It has done work that may have made more work for another.
};

/// Loops that go through the stages of a shutdown together.
class crew {
 public:
  /// `error` is null if the main task was cancelled for not returning in time.
  virtual void on_main_failed(const std::exception_ptr& error) = 0;
  /// Once all have arrived, each loop gets `end_meeting`, after whatever the others sent it before they arrived.
  virtual void arrive(shutdown_news news) = 0;

 protected:
  ~crew() = default;
};

}  // namespace cotick::detail
