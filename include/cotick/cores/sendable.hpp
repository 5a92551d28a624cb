#pragma once

#include <array>
#include <functional>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <utility>

#include <cotick/task/temporaries.hpp>

namespace cotick {

template <class T>
class vouched {
 public:
  explicit vouched(T held) : value(std::move(held)) {}
  T value;
};

/// Lets a pointer or a view go to another thread. You promise that what it refers to is safe to use there, and
/// outlives the call even if the caller is cancelled.
template <class T>
vouched<T> vouch(T value) {
  return vouched<T>(std::move(value));
}

namespace detail {

template <class T>
concept loop_bound = requires { typename T::bound_to_loop; };

template <class Function>
concept captures_nothing = std::is_empty_v<Function> || std::is_pointer_v<Function>;

template <class T>
struct borrows : std::bool_constant<(std::is_pointer_v<T> && !std::is_function_v<std::remove_pointer_t<T>>) ||
                                    std::is_reference_v<T> || std::ranges::view<T> || loop_bound<T>> {};

// What a container, a smart pointer or a tuple holds counts too.
template <template <class...> class Holder, class... Held>
struct borrows<Holder<Held...>>
    : std::bool_constant<std::ranges::view<Holder<Held...>> || loop_bound<Holder<Held...>> ||
                         (borrows<std::remove_cv_t<Held>>::value || ...)> {};
template <class T, std::size_t Size>
struct borrows<std::array<T, Size>> : borrows<T> {};
template <class T>
struct borrows<std::reference_wrapper<T>> : std::true_type {};
template <class T>
struct borrows<vouched<T>> : std::false_type {};

template <class T>
T& unwrap(T& argument) noexcept {
  return argument;
}
template <class T>
T& unwrap(vouched<T>& argument) noexcept {
  return argument.value;
}

/// A function that returns a race or a ticker's frame means it to be awaited there, as a task would be.
template <class Returned>
struct as_started {
  using type = Returned;
};
template <class Returned>
  requires requires { typename Returned::as_task; }
struct as_started<Returned> {
  using type = typename Returned::as_task;
};

/// A function and the arguments that it owns, fit to cross to another thread.
template <class Function, class... Arguments>
class bound_call {
  static_assert(captures_nothing<Function>,
                "a function that runs on another thread must have no captures; pass what it needs as arguments");
  static_assert(!(borrows<Arguments>::value || ...),
                "a pointer, a view or an object bound to a loop cannot go to another thread, where it could outlive "
                "what it refers to. Pass an owning value such as std::string, or wrap it in cotick::vouch");

 public:
  template <class... Given>
  explicit bound_call(Function function, Given&&... arguments)
      : function_(function), arguments_(std::forward<Given>(arguments)...) {}

  /// `first` goes before the stored arguments.
  template <class... First>
  auto operator()(First&&... first) {
    return std::apply(
        [&](Arguments&... stored) {
          using returned = decltype(function_(std::forward<First>(first)..., std::move(unwrap(stored))...));
          return static_cast<typename as_started<std::decay_t<returned>>::type>(
              function_(std::forward<First>(first)..., std::move(unwrap(stored))...));
        },
        arguments_);
  }

 private:
  [[no_unique_address]] Function function_;
  std::tuple<Arguments...> arguments_;
};

template <class Function, class... Arguments>
auto bind_call(Function function, Arguments&&... arguments) {
  return bound_call<Function, stored_t<Arguments>...>(function, checked_forward<Arguments>(arguments)...);
}

}  // namespace detail
}  // namespace cotick
