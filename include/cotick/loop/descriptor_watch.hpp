#pragma once

#include <array>

#include <cotick/loop/loop_port.hpp>

namespace cotick {

/// Waits for a descriptor that another library owns, such as a database client's socket.
///
/// It never reads, writes or closes the descriptor. Make one watch for a descriptor, and destroy it before closing.
/// As with `poll`, readiness is a hint: use non-blocking calls, and wait again if they would block. A simulation
/// refuses every wait with `std::errc::operation_not_supported`.
class descriptor_watch final : detail::loop_port {
 public:
  using bound_to_loop = void;

  explicit descriptor_watch(int descriptor);

  task<result<>> readable() { return ready(detail::direction::input); }
  task<result<>> writable() { return ready(detail::direction::output); }

 private:
  task<result<>> ready(detail::direction way);
  void on_ready(detail::direction way) override;

  std::error_code refusal_;
  std::array<wait_queue, 2> waiters_;
};

}  // namespace cotick
