#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <span>

#include <cotick/base/result.hpp>
#include <cotick/task/task.hpp>

namespace cotick {

/// Catches signals for as long as it exists, then restores what they did before.
///
/// A signal that comes before `next` is awaited is kept; repeats of a kept signal count once. Every set that names a
/// signal gets it, on whichever thread. In a simulation no signal ever comes.
class signal_set {
 public:
  using bound_to_loop = void;

  /// Throws `std::system_error` for a signal that cannot be caught.
  explicit signal_set(std::same_as<int> auto... signals) : signal_set(std::array{signals...}) {}
  explicit signal_set(std::span<const int> signals);
  signal_set(signal_set&& other) noexcept;
  signal_set& operator=(signal_set&& other) noexcept;
  ~signal_set();

  /// Waits for a signal, and gives its number.
  task<result<int>> next();

 private:
  class subscription;
  std::unique_ptr<subscription> subscription_;
};

}  // namespace cotick
