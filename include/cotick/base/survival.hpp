#pragma once

#include <utility>

#include <cotick/base/list.hpp>

namespace cotick::detail {

/// Tells an object whether the user's code, which it has just called, has destroyed it. It lives on the stack during
/// that call, so it must not be kept across a `co_await`: there, a `wait_queue` gives the same answer.
class survival_check : immovable {
 public:
  explicit survival_check(const void* object) noexcept : object_(object), outer_(std::exchange(innermost, this)) {}
  ~survival_check() { innermost = outer_; }

  bool passed() const noexcept { return object_ != nullptr; }

  /// The object's destructor calls this.
  static void note_end_of(const void* object) noexcept {
    for (survival_check* each = innermost; each != nullptr; each = each->outer_) {
      if (each->object_ == object) each->object_ = nullptr;
    }
  }

 private:
  static inline constinit thread_local survival_check* innermost = nullptr;

  const void* object_;
  survival_check* outer_;
};

}  // namespace cotick::detail
