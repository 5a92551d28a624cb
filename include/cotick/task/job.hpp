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
  task_base* caller = nullptr;
  std::exception_ptr error;
};

/// The part of a coroutine's promise that the scheduler works with. Every sleeper pays for each byte here.
class task_base : public list_node, public job {
 public:
  task_base() noexcept : job(true) {
    // operator new ran just before. A coroutine that g++ 12 has miscompiled begins one word past what that returned.
    if (static_cast<const std::byte*>(handle().address()) - sizeof(void*) == newest_frame) report_miscompiled_frame();
  }

  static void* operator new(std::size_t size) {
    void* const frame = block_pool::allocate(size);
    newest_frame = static_cast<const std::byte*>(frame);
    return frame;
  }
  static void operator delete(void* frame, std::size_t size) noexcept { block_pool::release(frame, size); }

  std::coroutine_handle<> handle() noexcept { return std::coroutine_handle<task_base>::from_promise(*this); }

  /// Null for the root of a task.
  task_base* caller() const noexcept { return call != nullptr ? call->caller : nullptr; }

  /// The coroutine at the end of this one's chain of `co_await`s: the one that really waits.
  task_base& innermost() noexcept {
    task_base* last = this;
    while (last->callee != nullptr) last = last->callee;
    return *last;
  }

  wait_reason waits_for = wait_reason::turn;
  task_role role = task_role::ordinary;
  /// If it is about to go next, it does so before the last step's cancels are carried out. It must run no user code.
  bool goes_first = false;
  task_call* call = nullptr;
  task_base* callee = nullptr;
  task_group* group = nullptr;  ///< That of its root.
  const task_origin* origin = nullptr;

 private:
  [[noreturn]] static void report_miscompiled_frame() noexcept;

  static constinit thread_local const std::byte* newest_frame;
};

}  // namespace detail
}  // namespace cotick
