#pragma once

#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include <cotick/loop/loop.hpp>

namespace cotick {
namespace detail {

template <class T>
inline constinit thread_local T* core_local_instance = nullptr;

/// The id of the last loop of this thread that began to make a `T`. Each makes at most one.
template <class T>
inline constinit thread_local std::uint32_t core_local_maker = 0;

[[noreturn]] void refuse_core_local(const char* why, std::source_location instance = std::source_location::current());

template <class T, class... Arguments>
std::unique_ptr<T> construct_core_local(Arguments&&... arguments) {
  const acting_as scope(task_role::resident);
  core_local_maker<T> = scheduler::current().id();
  try {
    return std::make_unique<T>(std::forward<Arguments>(arguments)...);
  } catch (...) {
    core_local_maker<T> = 0;
    throw;
  }
}

template <class T, class... Arguments>
T& make_core_local(Arguments&&... arguments) {
  if (core_local_maker<T> == scheduler::current().id()) {
    refuse_core_local("was used from its own constructor, or after the shutdown had destroyed it");
  }
  if constexpr (sizeof...(Arguments) == 0 && !std::is_default_constructible_v<T>) {
    refuse_core_local("that needs arguments was used before it was given them on this core");
  } else {
    auto made = construct_core_local<T>(std::forward<Arguments>(arguments)...);
    T& instance = *made;
    loop::current().add_core_local([owned = std::move(made)]() mutable {
      owned.reset();
      core_local_instance<T> = nullptr;
    });
    return *(core_local_instance<T> = &instance);
  }
}

}  // namespace detail

/// This loop's one `T`. The first call constructs it from `arguments`; later calls ignore theirs. If `T` needs
/// arguments and none have been given, throws `std::logic_error`.
///
/// Core-locals are destroyed as `run` returns, newest first, after the tasks and the work that must finish. Tasks that
/// a constructor spawns run until the `finally` tasks are done, so a pool's workers can serve them.
template <class T, class... Arguments>
T& core_local(Arguments&&... arguments) {
  using plain = std::remove_cv_t<T>;
  if (plain* const existing = detail::core_local_instance<plain>) [[likely]]
    return *existing;
  return detail::make_core_local<plain>(std::forward<Arguments>(arguments)...);
}

}  // namespace cotick
