#pragma once

#include <algorithm>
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
  wait_reason waits_for = wait_reason::turn;

  /// How many cache lines of its frame or its target are worth prefetching. Zero if those around the node will do.
  std::uint8_t cold_lines : 6 = 0;
  bool stands_for_task : 1 = false;
  bool is_wide : 1 = false;  ///< It is a `wide_proxy_job`.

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

struct job_target {
  void* target = nullptr;  ///< The job or the function object that it runs.
};

/// A callback that leads to memory elsewhere, and says where so that the loop can prefetch it.
class proxy_job : public job_target, public callback_job {
 public:
  explicit proxy_job(function to_run) noexcept : callback_job(to_run) {}

  void stand_for(job& waiting) noexcept {
    target = &waiting;
    cold_lines = std::max<std::uint8_t>(waiting.cold_lines, 2) & 0x3fU;
    stands_for_task = waiting.is_task;
  }

  /// Only if it `stands_for_task`.
  task_base& target_task() const noexcept;

  /// Runs the job that it stands for, now. Defined with the scheduler.
  void run_target() const;
};

struct job_contexts {
  void* context = nullptr;  ///< An object, of which it touches the first `context_bytes`.
  void* cell = nullptr;     ///< A word somewhere else.
  static constexpr std::size_t context_bytes = 56;
};

/// A proxy that touches up to two more places. They come first, so as to share a cache line with the node.
class wide_proxy_job : public job_contexts, public proxy_job {
 public:
  explicit wide_proxy_job(function to_run) noexcept : proxy_job(to_run) { is_wide = true; }
};

/// How long a shutdown spares a task: it cancels them in this order. A task passes its role on to what it spawns.
enum class task_role : std::uint8_t {
  ordinary,    ///< Ends with its core's main task.
  main,        ///< A main task, or a call that one has made to this core. What it spawns is ordinary.
  resident,    ///< Spawned by the constructor of a `core_local`. Ends once the other tasks' `finally` tasks have.
  finishing,   ///< Runs or helps the function of a `finally`.
  background,  ///< In a `background_group`. Ends with that group.
};

/// The `co_await` of one coroutine by another. It lives in the caller's frame.
struct task_call {
  task_base* callee = nullptr;
  std::exception_ptr error;
};

/// The part of a coroutine's promise that the scheduler works with. Every sleeper pays for each byte here.
class task_base : public list_node, public job {
 public:
  task_base() noexcept : job(true) {
    // operator new ran just before. A coroutine that g++ 12 has miscompiled begins one word past what that returned.
    if (frame() - sizeof(void*) == newest_frame.begin) report_miscompiled_frame();
    cold_lines = newest_frame.cold_lines & 0x3fU;
  }

  static void* operator new(std::size_t size) {
    void* const frame = block_pool::allocate(size);
    newest_frame = {static_cast<const std::byte*>(frame), lines_to_prefetch(size)};
    return frame;
  }
  static void operator delete(void* frame, std::size_t size) noexcept { block_pool::release(frame, size); }

  std::coroutine_handle<> handle() noexcept { return std::coroutine_handle<task_base>::from_promise(*this); }

  const std::byte* frame() const noexcept {
    return static_cast<const std::byte*>(const_cast<task_base*>(this)->handle().address());
  }

  /// The coroutine at the end of this one's chain of `co_await`s: the one that really waits.
  task_base& innermost() noexcept {
    task_base* last = this;
    while (last->awaiting != nullptr) last = last->awaiting->callee;
    return *last;
  }

  task_role role = task_role::ordinary;
  /// If it is about to go next, it does so before the last step's cancels are carried out. It must run no user code.
  bool goes_first = false;
  task_base* caller = nullptr;  ///< Null for the root of a task.
  task_call* awaiting = nullptr;
  task_group* group = nullptr;  ///< That of its root.
  const task_origin* origin = nullptr;

 private:
  struct frame_note {
    const std::byte* begin;
    std::uint8_t cold_lines;
  };

  /// A step touches most of a small frame, and little of a large one.
  static constexpr std::uint8_t lines_to_prefetch(std::size_t size) noexcept {
    return static_cast<std::uint8_t>(size <= 128 || size > 1024 ? 0 : std::min<std::size_t>((size + 95) / 64, 8));
  }

  [[noreturn]] static void report_miscompiled_frame() noexcept;

  static constinit thread_local frame_note newest_frame;
};

inline task_base& proxy_job::target_task() const noexcept {
  return static_cast<task_base&>(*static_cast<job*>(target));
}

}  // namespace detail
}  // namespace cotick
