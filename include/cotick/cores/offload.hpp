#pragma once

#include <cstddef>
#include <utility>

#include <cotick/cores/message.hpp>

namespace cotick {

/// The pool is shared by all loops, and starts its threads as they are needed.
inline constexpr std::size_t offload_threads = 16;
inline constexpr std::size_t offload_queue_capacity = std::size_t{1} << 20;

namespace detail {

destination* offload_destination();
destination* lookup_destination();

template <class T>
concept needs_a_loop = requires { typename T::starts_a_task; };

}  // namespace detail

/// Runs a blocking `function(arguments...)` on a pool thread, and gives its value or rethrows its exception.
///
/// The rules of `call_on` hold: no captures, and the call owns its arguments. Once this has been awaited the function
/// runs, even if the caller is cancelled, and `run` waits for it. With `offload_queue_capacity` calls waiting, it
/// throws `errc::queue_full` instead. A simulation runs the function on the loop's own thread.
template <class Function, class... Arguments>
auto offload(Function function, Arguments&&... arguments) {
  auto call = detail::bind_call(function, std::forward<Arguments>(arguments)...);
  static_assert(!detail::is_task<decltype(call())>, "a pool thread has no loop, so it cannot run a coroutine");
  static_assert(!(detail::needs_a_loop<detail::stored_t<Arguments>> || ...),
                "a pool thread has no loop, so it cannot take the result of finally; pass a copy of its value");
  return detail::starting_regardless(
      detail::call_at(detail::offload_destination(), std::move(call), detail::errand::offload));
}

}  // namespace cotick
