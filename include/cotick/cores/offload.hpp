#pragma once

#include <cstddef>
#include <utility>

#include <cotick/cores/message.hpp>

namespace cotick {

/// The pool is shared by all loops, and starts its threads as they are needed.
inline constexpr std::size_t offload_threads = 16;
inline constexpr std::size_t offload_queue_capacity = 4096;

namespace detail {

destination* offload_destination();

}  // namespace detail

/// Runs a blocking `function(arguments...)` on a pool thread, and gives its value or rethrows its exception.
///
/// The rules of `call_on` hold: no captures, and the call owns its arguments. If the caller is cancelled the function
/// still runs, and the process waits for it at exit. A simulation runs it on the loop's own thread.
template <class Function, class... Arguments>
auto offload(Function function, Arguments&&... arguments) {
  auto call = detail::bind_call(function, std::forward<Arguments>(arguments)...);
  static_assert(!detail::is_task<decltype(call())>, "a pool thread has no loop, so it cannot run a coroutine");
  return detail::call_at(detail::offload_destination(), std::move(call));
}

}  // namespace cotick
