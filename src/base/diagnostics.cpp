#include <cotick/base/diagnostics.hpp>

#include <cstdlib>

#include <cotick/base/log.hpp>

namespace cotick::detail {

void misuse(std::string_view message) noexcept {
  log(log_level::fatal, message);
  flush_log();
  std::abort();
}

}  // namespace cotick::detail
