#pragma once

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <source_location>

#include <cotick/base/block_pool.hpp>
#include <cotick/base/list.hpp>
#include <cotick/wheel/slot.hpp>

namespace cotick {

class task_group;

/// What a task waits for, as the task dump shows it.
enum class wait_reason : std::uint8_t {
  turn,
  sleep,
  game_clock,
  other_tasks,
  event,
  channel_item,
  channel_room,
  lock,
  permit,
  accept,
  connect,
  input,
  output,
  descriptor,
  stop,
  other_thread,
  other,
};

/// Where a spawned task came from. Tasks share these records, so each pays for one pointer.
struct task_origin {
  std::source_location coroutine;
  std::source_location spawned_at;
};

namespace detail {

/// Something that the loop can run. The wheel and the ready queue both hold jobs by their `wheel_node`, so a job is
/// in one of them at most, and destroying it takes it out.
class job : public wheel_node {
 public:
  const bool is_task;

 protected:
  explicit job(bool task) noexcept : is_task(task) {}
};

class callback_job;

/// A base of its own, so that it comes first and the small members of derived classes can fill the padding of `job`.
struct job_function {
  void (*call)(callback_job&);
};

/// A job that is a plain function call.
class callback_job : job_function, public job {
 public:
  using function = void (*)(callback_job&);

  explicit callback_job(function to_run) noexcept : job_function{to_run}, job(false) {}
  void run() { call(*this); }
};

/// A job that calls one member function of one object.
template <class Object, void (Object::*Member)()>
class member_job : public callback_job {
 public:
  explicit member_job(Object& object) noexcept
      : callback_job([](callback_job& self) { (static_cast<member_job&>(self).object_->*Member)(); }),
        object_(&object) {}

 private:
  Object* object_;
};

class task_base;

/// What holds a task that has started: the `co_await` of its caller, or its group.
struct task_owner {
  task_base* task = nullptr;  ///< The caller, or the task that constructed the group.
  bool in_frame = false;      ///< Whether this lives in that task's frame, and so is sure to end with it.
};

/// The owner of an awaited task.
struct task_call : task_owner {
  std::exception_ptr error;
};

/// The part of a coroutine's promise that the scheduler works with. Every sleeper pays for each byte here.
class task_base : public list_node, public job {
 public:
  task_base() noexcept : job(true) {
    // Both are known only to operator new, which ran just before.
    const auto* const frame = static_cast<const std::byte*>(handle().address());
    if (frame == newest_frame.begin) {
      frame_size = newest_frame.size;
    } else if (frame == newest_frame.begin + sizeof(void*)) {
      report_miscompiled_frame();
    }
  }
  ~task_base() {
    if (groups != nullptr) hand_over_groups();
  }

  static void* operator new(std::size_t size) {
    void* const frame = block_pool::allocate(size);
    newest_frame = {static_cast<const std::byte*>(frame), static_cast<std::uint32_t>(size)};
    return frame;
  }
  static void operator delete(void* frame, std::size_t size) noexcept { block_pool::release(frame, size); }

  std::coroutine_handle<> handle() noexcept { return std::coroutine_handle<task_base>::from_promise(*this); }
  task_base* owning_task() const noexcept { return owner != nullptr ? owner->task : nullptr; }

  /// The coroutine at the end of this one's chain of `co_await`s: the one that really waits.
  task_base& innermost() noexcept {
    task_base* last = this;
    while (last->callee != nullptr) last = last->callee;
    return *last;
  }

  wait_reason waits_for = wait_reason::turn;
  std::uint16_t nesting : 12 = 0;  ///< How many groups deep it is.
  bool spawned : 1 = false;
  bool pinned : 1 = false;  ///< It, or something that it owns, is in use on the call stack.
  bool doomed : 1 = false;  ///< It was cancelled while pinned.
  std::uint32_t frame_size = 0;
  task_owner* owner = nullptr;
  task_base* callee = nullptr;
  const task_origin* origin = nullptr;
  task_group* groups = nullptr;  ///< The first of the groups that it constructed.

 private:
  struct frame_extent {
    const std::byte* begin;
    std::uint32_t size;
  };

  [[noreturn]] static void report_miscompiled_frame() noexcept;
  void hand_over_groups() noexcept;

  static constinit thread_local frame_extent newest_frame;
};

}  // namespace detail
}  // namespace cotick
