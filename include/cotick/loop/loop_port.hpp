#pragma once

#include <cotick/loop/loop.hpp>

namespace cotick::detail {

/// The life cycle of whatever waits on a descriptor and has nothing to flush: a listener, a UDP socket, a watch or a
/// mailbox. It is *open* from its construction until `release`, which the end of the loop forces through `on_loop_end`.
class loop_port : protected io_events, protected loop_resource {
 public:
  loop_port(loop_port&&) = delete;

  /// Stops the program if it is open, and belongs to another thread.
  void check_thread() const noexcept {
    if (is_open()) scheduler::check_thread(&home_);
  }

 protected:
  loop_port() noexcept : home_(loop::current()) { home_.enroll(*this); }
  ~loop_port() { release(); }

  /// A request to stop that came earlier is passed on now.
  void attach(int descriptor) {
    port_ = &home_.io().attach(descriptor, *this);
    if (home_.stopping()) on_stop_requested();
  }

  /// No event comes after this, and the descriptor may be closed at once.
  void release() noexcept {
    if (!is_open()) return;
    check_thread();
    if (port_ != nullptr) std::exchange(port_, nullptr)->abandon();
    home_.retire(*this);
  }

  void on_loop_end() override { release(); }

  bool is_open() const noexcept { return linked(); }
  loop& home() const noexcept { return home_; }
  io_port& port() const noexcept { return *port_; }

 private:
  loop& home_;
  io_port* port_ = nullptr;
};

}  // namespace cotick::detail
