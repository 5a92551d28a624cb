#pragma once

#include <array>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <new>
#include <utility>

namespace bench::baseline {

/// A coroutine that another awaits, with symmetric transfer and frames from a free list for each size.
class call {
 public:
  struct promise_type {
    struct resume_caller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) const noexcept {
        return self.promise().caller;
      }
    };

    static void* operator new(std::size_t size) {
      void*& first = free_list(size);
      return first != nullptr ? std::exchange(first, *static_cast<void**>(first)) : ::operator new(size);
    }
    static void operator delete(void* frame, std::size_t size) noexcept {
      *static_cast<void**>(frame) = std::exchange(free_list(size), frame);
    }

    call get_return_object() noexcept { return call(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() const noexcept { return {}; }
    resume_caller final_suspend() const noexcept { return {}; }
    void return_void() const noexcept {}
    [[noreturn]] void unhandled_exception() const noexcept { std::terminate(); }

    std::coroutine_handle<> caller;
  };

  bool await_ready() const noexcept { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) const noexcept {
    callee_.promise().caller = caller;
    return callee_;
  }
  void await_resume() const noexcept { callee_.destroy(); }

 private:
  explicit call(std::coroutine_handle<promise_type> callee) noexcept : callee_(callee) {}

  static void*& free_list(std::size_t size) noexcept {
    static constinit std::array<void*, 64> lists{};
    return lists[size / sizeof(void*)];
  }

  std::coroutine_handle<promise_type> callee_;
};

}  // namespace bench::baseline
