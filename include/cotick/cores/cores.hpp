#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include <cotick/cores/message.hpp>
#include <cotick/loop/options.hpp>

namespace cotick {

struct core_options {
  /// How many loops to run, at most 1,024. Zero means one for each CPU that the process may use, up to its CPU quota.
  std::size_t count = 0;
  /// Pin each loop to its own CPU. A single loop is never pinned, nor are loops under a quota of fewer CPUs.
  bool pin = true;
  /// How many calls and posts may wait for one core.
  std::size_t queue_capacity = 16384;
  loop_options loop = {};
  /// With this many posted coroutines running on a core, a `post` of another gives `errc::queue_full`.
  std::size_t most_posted_tasks = 65536;
};

/// Runs `main()` as the main task of one loop per core, each on its own thread, with ticks on one shared grid.
///
/// The cores end together, once every `main` has returned and the work that must finish is done. If one throws or
/// cannot start, the others are asked to stop, and the first exception is rethrown here.
void run_on_cores(const std::function<task<>()>& main, core_options options = {});

/// From 0 to `core_count() - 1`. A loop started by `run` is core 0 of 1.
std::size_t core_index() noexcept;
std::size_t core_count() noexcept;

/// Calls `request_stop` on every core.
void stop_all_cores();

/// Names a core. Any thread may keep a copy and `post` to it, even after that core has stopped.
class core_handle {
 public:
  /// A core of the calling loop's `run_on_cores`. Throws `std::out_of_range` if there is no such core.
  template <std::integral Index>
  core_handle(Index index) : mailbox_(find(static_cast<std::size_t>(index))) {}

  bool operator==(const core_handle&) const = default;

  /// For the library's own use.
  detail::destination& operator*() const noexcept { return *mailbox_; }

 private:
  static std::shared_ptr<detail::destination> find(std::size_t index);

  std::shared_ptr<detail::destination> mailbox_;
};

inline core_handle this_core() { return core_index(); }

/// Runs `function(arguments...)` on `core`, and gives its value or rethrows its exception. It may be a coroutine.
///
/// The function must have no captures, and the call owns its arguments. Calls and posts from one core to another
/// start in order; a call waits if the queue is full. If the caller is cancelled the function may still run. Throws
/// `std::system_error` with `errc::core_stopped` if the main task of that core ends first; but a call from a main task
/// or a `finally` is answered to the end.
template <class Function, class... Arguments>
auto call_on(core_handle core, Function function, Arguments&&... arguments) {
  return detail::call_at(std::move(core), detail::bind_call(function, std::forward<Arguments>(arguments)...));
}

/// Like `call_on`, but does not wait, and any thread may call it. Exceptions go to that core's error hook.
///
/// Gives `errc::queue_full` or `errc::core_stopped` if the function will not run. It also does not run if that
/// core's main task ends before it is reached, unless it comes from a `finally`.
template <class Function, class... Arguments>
[[nodiscard]] result<> post(const core_handle& core, Function function, Arguments... arguments) {
  using call = detail::bound_call<Function, Arguments...>;
  const auto kind =
      detail::is_task<std::invoke_result_t<call&>> ? detail::errand::coroutine_post : detail::errand::post;
  auto posted = std::make_unique<detail::one_way_call<call>>(kind, call(function, std::move(arguments)...));
  if (const std::error_code error = detail::send_now(*core, *posted)) return error;
  static_cast<void>(posted.release());  // NOLINT(*-unused-return-value): the other thread owns it now.
  return {};
}

}  // namespace cotick
