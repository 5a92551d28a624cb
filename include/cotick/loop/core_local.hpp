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

/// While it exists, the tasks that are spawned belong to a core-local, and outlast the main task.
class making_core_local : immovable {
 public:
  making_core_local() noexcept : outer_(std::exchange(scheduler::current().imposed_role, task_role::resident)) {}
  ~making_core_local() { scheduler::current().imposed_role = outer_; }

 private:
  std::optional<task_role> outer_;
};

[[noreturn]] void throw_core_local_missing(std::source_location instance = std::source_location::current());

template <class T, class... Arguments>
T& make_core_local(Arguments&&... arguments) {
  if constexpr (sizeof...(Arguments) == 0 && !std::is_default_constructible_v<T>) {
    throw_core_local_missing();
  } else {
    const making_core_local scope;
    auto made = std::make_unique<T>(std::forward<Arguments>(arguments)...);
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
