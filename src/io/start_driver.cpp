#include <fmt/format.h>
#include <strings.h>

#include <bit>
#include <cstdlib>
#include <mutex>
#include <stdexcept>

#include <cotick/base/log.hpp>

#include "io/kernel_driver.hpp"

namespace cotick::detail {
namespace {

driver_kind kind_from_environment() {
  const char* const name = std::getenv("COTICK_DRIVER");  // NOLINT(concurrency-mt-unsafe): cotick never sets it.
  if (name == nullptr || *name == '\0') return driver_kind::automatic;
  if (strcasecmp(name, "io_uring") == 0) return driver_kind::io_uring;
  if (strcasecmp(name, "epoll") == 0) return driver_kind::epoll;
  throw std::invalid_argument(fmt::format("COTICK_DRIVER is '{}'; it must be io_uring or epoll", name));
}

void check(const uring_options& options) {
  constexpr unsigned most_entries = 32768;
  constexpr unsigned largest_buffer = 1 << 20;
  const auto require = [](unsigned value, unsigned most, const char* name) {
    if (value >= 1 && value <= most) return;
    throw std::invalid_argument(fmt::format("uring_options::{} is {}; it must be from 1 to {}", name, value, most));
  };
  require(options.submission_entries, most_entries, "submission_entries");
  require(options.completion_entries, 2 * most_entries, "completion_entries");
  require(options.receive_buffers, most_entries, "receive_buffers");
  require(options.receive_buffer_size, largest_buffer, "receive_buffer_size");
  if (options.batch_wait < std::chrono::nanoseconds{0} || options.batch_wait > std::chrono::milliseconds{1}) {
    throw std::invalid_argument("uring_options::batch_wait must be from 0 to 1 ms");
  }
  if (!std::has_single_bit(options.receive_buffers)) {
    throw std::invalid_argument("uring_options::receive_buffers must be a power of two");
  }
}

}  // namespace

std::unique_ptr<driver> start_driver(driver_kind kind, const uring_options& options) {
  check(options);
  if (kind == driver_kind::automatic) kind = kind_from_environment();
  if (kind == driver_kind::epoll) return start_epoll_driver(options.batch_wait);
  try {
    return start_uring_driver(options);
  } catch (const std::system_error& refusal) {
    if (kind == driver_kind::io_uring) throw;
    static std::once_flag told;
    std::call_once(told, [&] { log(log_level::warning, fmt::format("{}; using epoll instead", refusal.what())); });
    return start_epoll_driver(options.batch_wait);
  }
}

}  // namespace cotick::detail
