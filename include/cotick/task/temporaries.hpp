#pragma once

// g++ 12 destroys an aggregate or a lambda twice if it is made as a temporary inside a co_await expression and has a
// member with a destructor. A signature cannot tell such a temporary from std::move(local), so on that compiler the
// library's awaitable functions refuse both, and take `moved(local)` instead.

#include <string_view>
#include <type_traits>
#include <utility>

namespace cotick {

template <class T>
struct moved_from {
  T* variable;
};

/// `std::move` for an argument of an awaited call. It takes only a named variable, which makes it safe on g++ 12.
template <class T>
moved_from<T> moved(T& variable) noexcept {
  return {&variable};
}

namespace detail {

#if !defined(__clang__) && __GNUC__ < 13
template <class T>
consteval bool is_lambda() {
  const std::string_view signature = __PRETTY_FUNCTION__;
  return signature.find("<lambda(") != std::string_view::npos && !std::is_move_assignable_v<T>;
}

template <class T>
inline constexpr bool destroyed_twice =
    std::is_class_v<T> && !std::is_trivially_destructible_v<T> && (std::is_aggregate_v<T> || is_lambda<T>());
#else
template <class T>
inline constexpr bool destroyed_twice = false;
#endif

template <class T>
inline constexpr bool is_moved_from = false;
template <class T>
inline constexpr bool is_moved_from<moved_from<T>> = true;

/// Forwards an argument of an awaitable function, unwrapping `moved`.
template <class T>
decltype(auto) checked_forward(std::remove_reference_t<T>& argument) noexcept {
  static_assert(!destroyed_twice<T>,
                "g++ 12 destroys a temporary aggregate or lambda twice inside a co_await expression. Give it a name, "
                "and pass the name to copy it or cotick::moved(name) to move it");
  if constexpr (is_moved_from<std::remove_cvref_t<T>>) {
    return std::move(*argument.variable);
  } else {
    return static_cast<T&&>(argument);
  }
}

/// The type in which such an argument is kept.
template <class T>
using stored_t = std::decay_t<decltype(checked_forward<T>(std::declval<T&>()))>;

}  // namespace detail
}  // namespace cotick
