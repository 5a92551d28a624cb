#include <cotick/base/diagnostics.hpp>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace cotick::detail {
namespace {

constinit thread_local std::array<char, 64> context{};

}  // namespace

void set_warning_context(std::string_view suffix) noexcept {
  context[suffix.copy(context.data(), context.size() - 1)] = '\0';
}

void warn(std::string_view message) noexcept {
  // Unlike fmt::print, this does not throw when stderr is closed or full.
  static_cast<void>(
      std::fprintf(stderr, "cotick: %.*s%s\n", static_cast<int>(message.size()), message.data(), context.data()));
}

void misuse(std::string_view message) noexcept {
  warn(message);
  std::abort();
}

}  // namespace cotick::detail
