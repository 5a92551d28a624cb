#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <source_location>
#include <utility>

#include <cotick/task/task.hpp>
#include <cotick/task/wait_queue.hpp>

namespace cotick {

namespace detail {

template <class Function, class... Arguments>
concept task_factory = std::same_as<std::invoke_result_t<Function&, Arguments...>, task<>>;

template <class Function, class... Arguments>
concept spawnable = task_factory<Function, Arguments...> || task_factory<Function, Arguments&...>;

/// Shows the running task as `coroutine` in dumps and warnings, instead of as the library's wrapper around it.
/// If the place of its spawn is not known, that of `coroutine` stands in.
void rename_running_task(std::source_location coroutine);

template <class Function, class... Arguments>
task<> keep_alive(Function function, Arguments... arguments) {
  task<> body = [&] {
    if constexpr (task_factory<Function, Arguments...>) {
      return std::invoke(function, std::move(arguments)...);
    } else {
      return std::invoke(function, arguments...);
    }
  }();
  rename_running_task(body.location());
  co_await body;
}

class [[nodiscard(
    "write co_await group.cancel(), or group.cancel_soon() where you cannot wait: the tasks are not destroyed "
    "yet")]] cancel_wait : public std::suspend_always {
 public:
  void await_suspend(task_handle caller) const noexcept { scheduler::current().resume_next(*caller); }
};

}  // namespace detail

/// Owns running tasks. Cancelling one destroys it: the destructors of its locals run, and it never resumes.
///
/// Destroying the group destroys its tasks at once, so declare it after whatever they use. From one of those tasks
/// that is like `delete this`: the task goes on to its next `co_await`, and is destroyed there. If it would destroy a
/// task that owns the running one, the program stops. `destroy_soon` is safe from anywhere.
class task_group : detail::list_node {
 public:
  using bound_to_loop = void;
  static constexpr unsigned deepest_nesting = 1000;

  task_group() noexcept;
  task_group(const task_group&) = delete;
  task_group& operator=(const task_group&) = delete;
  ~task_group();

  /// Adds a task. It starts after the caller suspends, in spawn order. An exception that escapes it goes to the error
  /// hook. Throws `std::length_error` if groups would nest deeper than `deepest_nesting`.
  void spawn(task<> body, std::source_location where = std::source_location::current()) {
    using detail::task_role;
    const task_role spawner = background_ ? task_role::background : detail::scheduler::current().role();
    adopt(std::move(body), spawner == task_role::main ? task_role::ordinary : spawner, start::in_turn, where);
  }

  /// Adds `function(arguments...)`, and keeps both for as long as it runs. Use this form for a lambda with captures.
  template <class Function, class... Arguments>
    requires detail::spawnable<Function, Arguments...>
  void spawn(Function function, Arguments... arguments) {
    spawn(detail::keep_alive(std::move(function), std::move(arguments)...), {});
  }

  /// Await this. The tasks are destroyed, newest first, once the caller has suspended and before anything else runs.
  /// The caller then goes on, unless it was destroyed with them. Tasks spawned after the call are not affected.
  detail::cancel_wait cancel() noexcept {
    cancel_soon();
    return {};
  }

  /// The same for a callback or a destructor, which cannot wait: the tasks are destroyed when the running step ends.
  void cancel_soon() noexcept;

  /// A cancelled task counts until it has been destroyed.
  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }

  /// Waits until the group is empty.
  task<> join();

 protected:
  enum class start : std::uint8_t { in_turn, before_other_work, before_everything };

  void adopt(task<>&& body, detail::task_role role, start when, std::source_location where = {});

  /// `cancel_soon` for a group that has tasks, without making the running one give way at its next `co_await`.
  void doom_all() noexcept;

  bool background_ = false;
  bool spared_by_shutdown_ = false;

 private:
  friend detail::scheduler;
  friend detail::list<task_group>;

  void remove(detail::task_base& member) noexcept {
    detail::invariant(member.group == this && member.linked(), "a task left a group that it was not in");
    member.unlink();
    if (--size_ != 0) return;
    unlink();
    joiners_.wake_all();
  }

  void doom_up_to(detail::task_role last) noexcept;
  void recount_nesting();

  unsigned nesting_ = 0;
  std::uint64_t serial_;
  std::uint64_t made_in_ = 0;  // The serial of the group whose task constructed this one.

  detail::list<detail::task_base> members_;
  detail::list<detail::task_base> doomed_;
  std::size_t size_ = 0;
  detail::scheduler* home_ = nullptr;
  wait_queue joiners_{wait_queue::hand_over::never};
};

/// A group that a shutdown leaves running until it is destroyed. It is for tasks that a `finally` depends on, such as
/// the reader of a database connection. They must not use the locals of the main task.
class background_group : public task_group {
 public:
  background_group() noexcept { background_ = true; }
};

namespace detail {

/// A group of the library's, which chooses the role of each task and when it starts.
class library_group : public task_group {
 public:
  using task_group::adopt;
  using task_group::doom_all;
  using task_group::start;

  void spare_from_shutdown() noexcept { spared_by_shutdown_ = true; }
};

}  // namespace detail

/// Destroys `owner` when the running step ends: at the next `co_await`, or when the task or the callback returns.
///
/// This is how a room ends itself: `destroy_soon(rooms.extract(name))` is safe from any of the room's own tasks.
template <class Owner>
void destroy_soon(Owner&& owner) {
  static_assert(!std::is_reference_v<Owner> && !std::is_const_v<Owner> && !std::is_trivially_destructible_v<Owner>,
                "destroy_soon takes an owner, such as a unique_ptr or the node of a map, by std::move");
  callback holder([held = std::forward<Owner>(owner)] {});
  if (detail::scheduler* const home = detail::scheduler::find()) home->destroy_after_step(std::move(holder));
}

/// Like `task_group::spawn`, in a group that lasts until the main task has returned. From a `finally`, `run` waits for
/// it.
inline void spawn(task<> body, std::source_location where = std::source_location::current()) {
  detail::scheduler::current().group_for_spawn().spawn(std::move(body), where);
}

template <class Function, class... Arguments>
  requires detail::spawnable<Function, Arguments...>
void spawn(Function function, Arguments... arguments) {
  detail::scheduler::current().group_for_spawn().spawn(std::move(function), std::move(arguments)...);
}

}  // namespace cotick
