#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include <cotick/base/block_pool.hpp>

namespace cotick {

/// Holds any function that takes no arguments. Unlike `std::function` it accepts move-only captures, and it keeps
/// them in the frame pool instead of on the heap.
class callback {
 public:
  callback() = default;

  template <class Function>
    requires(!std::same_as<Function, callback> && std::invocable<Function&>)
  callback(Function function) : target_(std::make_unique<holder<Function>>(std::move(function))) {}

  explicit operator bool() const noexcept { return target_ != nullptr; }
  void operator()() const { target_->call(); }

  /// Where the function is kept, for prefetching.
  void* address() const noexcept { return target_.get(); }

 private:
  struct target : detail::pooled {
    virtual ~target() = default;
    virtual void call() = 0;
  };

  template <class Function>
  struct holder final : target {
    explicit holder(Function&& held) : function(std::move(held)) {}
    void call() override { function(); }
    Function function;
  };

  std::unique_ptr<target> target_;
};

}  // namespace cotick
