#pragma once

#include <string_view>

namespace cotick::detail {

/// Logs `message` and stops the program: the caller broke a rule, and going on would corrupt memory.
[[noreturn]] void misuse(std::string_view message) noexcept;

/// Stops the program unless `holds`. For cotick's own invariants, and checked in every build.
inline void invariant(bool holds, const char* claim) noexcept {
  if (!holds) [[unlikely]]
    misuse(claim);
}

}  // namespace cotick::detail
