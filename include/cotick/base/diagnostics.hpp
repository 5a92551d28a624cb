#pragma once

#include <string_view>

namespace cotick::detail {

/// Writes one line to stderr.
void warn(std::string_view message) noexcept;

/// Sets what this thread's warnings end with.
void set_warning_context(std::string_view suffix) noexcept;

/// Stops the program: the caller broke a rule, and going on would corrupt memory.
[[noreturn]] void misuse(std::string_view message) noexcept;

}  // namespace cotick::detail
