#pragma once

// Resolved when the program is linked, so a release build of the library sees its user's sanitizer.
extern "C" [[gnu::weak]] void __asan_init();  // NOLINT(*-reserved-identifier,*-identifier-naming)

namespace cotick::detail {

/// If so, memory is freed instead of recycled, so that the sanitizer poisons it and catches a stale pointer or view.
inline bool under_address_sanitizer() noexcept { return __asan_init != nullptr; }

}  // namespace cotick::detail
