#include <cotick/loop/descriptor_watch.hpp>

#include <fcntl.h>

namespace cotick {

descriptor_watch::descriptor_watch(int descriptor) {
  if (home().io().is_simulated()) {
    refusal_ = std::make_error_code(std::errc::operation_not_supported);
  } else if (fcntl(descriptor, F_GETFD) < 0) {
    refusal_ = std::make_error_code(std::errc::bad_file_descriptor);
  } else {
    attach(descriptor);
  }
}

task<result<>> descriptor_watch::ready(detail::direction way) {
  if (refusal_) co_return refusal_;
  if (!is_open()) co_return errc::closed;
  check_thread();
  port().watch(way);
  const bool exists = co_await waiters_[static_cast<std::size_t>(way)].wait(wait_reason::descriptor);
  co_return exists ? result<>{} : errc::closed;
}

void descriptor_watch::on_ready(detail::direction way) { waiters_[static_cast<std::size_t>(way)].wake_all(); }

}  // namespace cotick
