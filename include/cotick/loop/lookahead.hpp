#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <cotick/task/job.hpp>

namespace cotick::detail {

/// Starts loading what the next jobs of a slot will touch, so that their cache misses overlap.
///
/// A slot loads the two lines around each node by itself, which is all that a bare sleeper needs. Other jobs also reach
/// the rest of a frame, a clock, a timer's function, or the frames of their callers. Each of those addresses is known
/// only once the thing before it has arrived, so a job is looked at several times as it nears the front.
///
/// Looking costs a few nanoseconds, so each batch does only as much of it as the batch before would have needed.
class lookahead {
 public:
  static constexpr std::size_t batch = 32;

  /// Call it between batches, with the scheduler's count of returns from one coroutine to another, and with whether any
  /// job of the last batch had `cold_lines`.
  void adapt(std::uint64_t returns, bool any_cold_lines) noexcept {
    callers_ = std::min<std::uint64_t>((returns - returns_ + batch * 3 / 4) / batch, most_callers);
    active_ = any_cold_lines || callers_ != 0;
    returns_ = returns;
  }

  bool is_active() const noexcept { return active_; }

  /// Call it after each job that is taken from `queue`, if it is active. Inlined, it would slow the bare sleeper's
  /// loop.
  [[gnu::noinline]] void advance(const slot& queue) const noexcept {
    if (const job* const far = peek(queue, first_look)) load_own(*far);
    for (std::size_t level = 1; level <= callers_; ++level) {
      if (const job* const nearer = peek(queue, first_look - level * stride)) load_caller(*nearer, level);
    }
  }

 private:
  static constexpr std::size_t first_look = 11;
  static constexpr std::size_t stride = 2;
  static constexpr std::size_t most_callers = 4;
  static constexpr std::size_t line = 64;
  static constexpr std::size_t blind_lines = 3;  // Of a caller, whose size is in the header that is not here yet.

  static const job* peek(const slot& queue, std::size_t distance) noexcept {
    return static_cast<const job*>(queue.peek(distance));
  }

  static void load(const void* from, std::size_t first_line, std::size_t end_line) noexcept {
    for (std::size_t index = first_line; index < end_line; ++index) {
      prefetch_line(reinterpret_cast<std::uintptr_t>(from) + index * line);
    }
  }

  static void load_own(const job& coming) noexcept {
    if (coming.is_task) return load(static_cast<const task_base&>(coming).frame(), 2, coming.cold_lines);
    if (coming.cold_lines == 0) return;
    const auto& proxy = static_cast<const proxy_job&>(static_cast<const callback_job&>(coming));
    load(coming.stands_for_task ? proxy.target_task().frame() : proxy.target, 0, coming.cold_lines);
    load(static_cast<const wheel_node*>(&coming), 1, 2);
    if (proxy.context != nullptr) load(proxy.context, 0, 2);
  }

  static void load_caller(const job& coming, std::size_t level) noexcept {
    const task_base* frame = nullptr;
    if (coming.is_task) frame = static_cast<const task_base*>(&coming);
    if (coming.stands_for_task)
      frame = &static_cast<const proxy_job&>(static_cast<const callback_job&>(coming)).target_task();
    for (; frame != nullptr && level > 1; --level) frame = frame->caller;
    if (frame != nullptr && frame->caller != nullptr) load(frame->caller->frame(), 0, blind_lines);
  }

  bool active_ = false;
  std::size_t callers_ = 0;
  std::uint64_t returns_ = 0;
};

}  // namespace cotick::detail
