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

}  // namespace detail

/// Owns running tasks. Destroying the group cancels them, so declare it after whatever they use.
///
/// Cancelling destroys a task: the destructors of its locals have run when `cancel` returns. The exception is the
/// running task and the tasks that own it, which are destroyed at its next `co_await` or its return. A group counts
/// as owned by the task that constructed it.
class task_group : detail::list_node, detail::task_owner {
 public:
  using bound_to_loop = void;
  static constexpr unsigned deepest_nesting = 1000;

  task_group() noexcept;
  task_group(const task_group&) = delete;
  task_group& operator=(const task_group&) = delete;
  ~task_group();

  /// Adds a task. It starts after the caller suspends, in spawn order. An exception that escapes it goes to the error
  /// hook. Throws `std::length_error` if groups would nest deeper than `deepest_nesting`.
  void spawn(cotick::task<> body, std::source_location where = std::source_location::current()) {
    adopt(std::move(body), where, false);
  }

  /// Adds `function(arguments...)`, and keeps both for as long as it runs. Use this form for a lambda with captures.
  template <class Function, class... Arguments>
    requires detail::spawnable<Function, Arguments...>
  void spawn(Function function, Arguments... arguments) {
    spawn(detail::keep_alive(std::move(function), std::move(arguments)...), {});
  }

  /// Cancels every task, newest first. The group can be used again.
  void cancel() noexcept;

  /// For a group on the heap whose owner is not the task that constructed it: one that was handed to the running
  /// task, or one that is shared, such as that of a room made by its first player.
  void belong_to_this_task() noexcept;
  void belong_to_no_task() noexcept { set_creator(nullptr); }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }

  /// Waits until the group is empty.
  cotick::task<> join();

 protected:
  /// A `prompt` task starts before other ready work.
  void adopt(cotick::task<> body, std::source_location where, bool prompt);

 private:
  friend detail::scheduler;
  friend detail::task_base;
  friend detail::list<task_group>;

  static void remove(detail::task_base& member) noexcept;
  void set_creator(detail::task_base* creator) noexcept;
  void warn_if_owner_was_misjudged() const noexcept;
  unsigned member_nesting() const;

  detail::list<detail::task_base> members_;
  std::size_t size_ = 0;
  detail::scheduler* home_ = nullptr;
  wait_queue joiners_{wait_queue::hand_over::never};
  bool* destroyed_ = nullptr;  // Set during `cancel`, whose victims may destroy the group.

  // The groups of one creator form a list.
  task_group* next_sibling_ = nullptr;
  task_group** link_to_this_ = nullptr;
};

namespace detail {

/// A group whose tasks start before any other ready work.
class prompt_group : public task_group {
 public:
  void spawn(cotick::task<> body) { adopt(std::move(body), {}, true); }
};

}  // namespace detail

/// Like `task_group::spawn`, in a group that lasts until `run` returns.
inline void spawn(task<> body, std::source_location where = std::source_location::current()) {
  detail::scheduler::current().root_group->spawn(std::move(body), where);
}

template <class Function, class... Arguments>
  requires detail::spawnable<Function, Arguments...>
void spawn(Function function, Arguments... arguments) {
  detail::scheduler::current().root_group->spawn(std::move(function), std::move(arguments)...);
}

}  // namespace cotick
