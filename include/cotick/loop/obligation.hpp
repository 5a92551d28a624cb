#pragma once

#include <atomic>
#include <memory>
#include <source_location>

#include <cotick/task/task.hpp>

namespace cotick::detail {

/// The part of a `finally` that does not depend on its types: the duty to start its task, once.
///
/// Usually its holder meets it by being destroyed. A holder that is a member of a core-local would do that too late,
/// when the database may be gone. So open obligations are listed, and a shutdown meets those that are left before it
/// destroys any core-local. The list is one for the process, under a lock, because holders move between cores unseen.
class obligation : list_node, immovable, public std::enable_shared_from_this<obligation> {
 public:
  explicit obligation(std::source_location where) noexcept : where_(where) {}
  virtual ~obligation() = default;

  /// Call it once a `shared_ptr` owns this.
  void open();

  /// Notes that the holder is on this thread now.
  void claim() noexcept {
    if (const scheduler* const home = scheduler::find()) home_id_.store(home->id(), std::memory_order_relaxed);
  }

  /// Starts the task on this thread's loop, unless that has been done.
  void meet() noexcept;

  /// Meets all that were last claimed on this thread's loop.
  static void meet_all_left();

 private:
  friend list<obligation>;

  /// The task is made only now, so that its frame is freed on the thread that allocated it.
  virtual task<> make_task() = 0;

  std::source_location where_;
  std::atomic<std::uint32_t> home_id_ = 0;
  bool met_ = false;
};

}  // namespace cotick::detail
