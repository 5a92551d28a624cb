#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <cotick/base/error.hpp>
#include <cotick/base/list.hpp>

namespace cotick::detail {

/// A descriptor that is closed on destruction.
class owned_descriptor : immovable {
 public:
  /// Takes what a system call has just returned. If that is an error, throws with `failure` before the cause.
  owned_descriptor(int returned, const char* failure) : descriptor_(returned) {
    if (descriptor_ < 0) throw std::system_error(system_code(errno), failure);
  }
  ~owned_descriptor() { close(descriptor_); }

  int get() const noexcept { return descriptor_; }

 private:
  int descriptor_;
};

}  // namespace cotick::detail
