#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>
#include <variant>

#include <cotick/base/bytes.hpp>
#include <cotick/base/diagnostics.hpp>
#include <cotick/base/error.hpp>

namespace cotick {
namespace detail {

/// Whether `T` views received bytes. A `result` of it then has a share of their storage.
template <class T>
inline constexpr bool views_received_bytes = std::is_same_v<T, std::string_view>;

/// Whether a `result` of `T` keeps a text with its error, such as the words of a server.
template <class T>
inline constexpr bool explains_errors = false;

struct no_share {};

struct explained_error {
  explicit explained_error(std::error_code error, std::string words = {}) noexcept
      : code(error), text(std::move(words)) {}

  std::error_code code;
  std::string text;
};

}  // namespace detail

/// A value, or the error that took its place. Shaped like `std::expected<T, std::error_code>`.
///
/// `value()` throws `std::system_error` on an error; `*` and `->` stop the program.
template <class T = void>
class result {
 public:
  using value_type = T;

  template <class U = T>
    requires(std::convertible_to<U, T> && !std::same_as<std::remove_cvref_t<U>, result> &&
             !std::same_as<std::remove_cvref_t<U>, std::error_code> &&
             !std::is_error_code_enum_v<std::remove_cvref_t<U>>)
  result(U&& value) : state_(std::in_place_index<1>, std::forward<U>(value)) {}
  result(std::in_place_t /*tag*/, T value) : state_(std::in_place_index<1>, std::move(value)) {}
  result(T view, detail::storage_share storage) noexcept
    requires detail::views_received_bytes<T>
      : state_(std::in_place_index<1>, view), storage_(std::move(storage)) {}
  result(std::error_code error) noexcept : state_(std::in_place_index<0>, error) {}
  template <class Code>
    requires std::is_error_code_enum_v<Code>
  result(Code code) noexcept : result(std::error_code(code)) {}
  result(std::error_code error, std::string text) noexcept
    requires detail::explains_errors<T>
      : state_(std::in_place_index<0>, error, std::move(text)) {}

  bool has_value() const noexcept { return state_.index() == 1; }
  explicit operator bool() const noexcept { return has_value(); }

  /// The error, or an empty code when there is a value.
  std::error_code error() const noexcept {
    const failure* const failed = std::get_if<0>(&state_);
    if constexpr (detail::explains_errors<T>) {
      return failed != nullptr ? failed->code : std::error_code{};
    } else {
      return failed != nullptr ? *failed : std::error_code{};
    }
  }

  /// What the other side said about this error. Empty if it said nothing.
  std::string_view error_text() const noexcept {
    if constexpr (detail::explains_errors<T>) {
      if (const failure* const failed = std::get_if<0>(&state_)) return failed->text;
    }
    return {};
  }

  T& operator*() & noexcept { return present(state_); }
  const T& operator*() const& noexcept { return present(state_); }
  T&& operator*() && noexcept { return std::move(present(state_)); }
  T* operator->() noexcept { return &present(state_); }
  const T* operator->() const noexcept { return &present(state_); }

  T& value() & { return has_value() ? **this : throw exception({}); }
  const T& value() const& { return has_value() ? **this : throw exception({}); }
  T value() && { return std::move(value()); }

  /// The value, or an exception whose text reads "`attempt`: cause".
  T value_or_throw(const std::string& attempt) && {
    if (!has_value()) throw exception(attempt);
    return std::move(**this);
  }

  template <class U>
  T value_or(U&& fallback) const& {
    return has_value() ? **this : static_cast<T>(std::forward<U>(fallback));
  }
  template <class U>
  T value_or(U&& fallback) && {
    return has_value() ? std::move(**this) : static_cast<T>(std::forward<U>(fallback));
  }

 private:
  using failure = std::conditional_t<detail::explains_errors<T>, detail::explained_error, std::error_code>;

  std::system_error exception(std::string context) const {
    if (!context.empty() && !error_text().empty()) context += ": ";
    context += error_text();
    return context.empty() ? std::system_error(error()) : std::system_error(error(), context);
  }

  static auto& present(auto& state) noexcept {
    auto* const value = std::get_if<1>(&state);
    if (value == nullptr) detail::misuse("a result that holds an error was dereferenced; test it first");
    return *value;
  }

  std::variant<failure, T> state_;
  [[no_unique_address]] std::conditional_t<detail::views_received_bytes<T>, detail::storage_share, detail::no_share>
      storage_;
};

/// Success, or an error. An empty `std::error_code` converts to success.
template <>
class result<void> {
 public:
  using value_type = void;

  result() = default;
  result(std::error_code error) noexcept : error_(error) {}
  template <class Code>
    requires std::is_error_code_enum_v<Code>
  result(Code code) noexcept : error_(code) {}

  bool has_value() const noexcept { return !error_; }
  explicit operator bool() const noexcept { return has_value(); }
  std::error_code error() const noexcept { return error_; }

  void value() const {
    if (error_) throw std::system_error(error_);
  }
  void value_or_throw(const std::string& attempt) const {
    if (error_) throw std::system_error(error_, attempt);
  }

 private:
  std::error_code error_;
};

namespace detail {

template <class T>
inline constexpr bool is_result = false;
template <class T>
inline constexpr bool is_result<result<T>> = true;

/// `result<T>`, unless `T` is a result already.
template <class T>
using as_result = std::conditional_t<is_result<T>, T, result<T>>;

}  // namespace detail
}  // namespace cotick
