#include <cotick/loop/descriptor_watch.hpp>

#include <fcntl.h>

namespace cotick {

descriptor_watch::descriptor_watch(int descriptor) : home_(&detail::loop::current()) {
  if (home_->io().is_simulated()) {
    refusal_ = std::make_error_code(std::errc::operation_not_supported);
  } else if (fcntl(descriptor, F_GETFD) < 0) {
    refusal_ = std::make_error_code(std::errc::bad_file_descriptor);
  } else {
    port_ = &home_->io().attach(descriptor, *this);
    home_->enroll(*this);
  }
}

descriptor_watch::~descriptor_watch() {
  if (port_ != nullptr) on_loop_end();
}

task<result<>> descriptor_watch::ready(detail::direction way) {
  if (refusal_) co_return refusal_;
  detail::scheduler::check_thread(home_);
  port_->watch(way);
  const bool exists = co_await waiters_[static_cast<std::size_t>(way)].wait(wait_reason::descriptor);
  co_return exists ? result<>{} : errc::closed;
}

void descriptor_watch::on_ready(detail::direction way) { waiters_[static_cast<std::size_t>(way)].wake_all(); }

void descriptor_watch::on_loop_end() {
  detail::scheduler::check_thread(home_);
  std::exchange(port_, nullptr)->abandon();
  refusal_ = errc::closed;
  home_->retire(*this);
}

}  // namespace cotick
