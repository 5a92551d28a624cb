#pragma once

#include <ctime>

#include <cotick/io/driver.hpp>

namespace cotick::detail {

/// What the io_uring and epoll drivers share: the clocks, and the system calls that never wait.
class kernel_driver : public driver {
 public:
  bool is_simulated() const noexcept final { return false; }

  std::chrono::nanoseconds clock() const noexcept final;
  std::chrono::nanoseconds coarse_clock() const noexcept final;
  std::chrono::nanoseconds cpu_time() const noexcept final;
  void nap_until(std::chrono::nanoseconds time) override;

  result<int> open(socket_kind kind, bool ipv6, const socket_options& options) final;
  std::error_code bind(int descriptor, socket_kind kind, const address& local, port_claim claim) final;
  std::error_code listen(int descriptor, int backlog) final;

  void stop_listening(int descriptor) noexcept final;
  void shutdown_output(int descriptor) noexcept final;
  void close(int descriptor) noexcept final;
  void reset(int descriptor) noexcept final;

  address local_address(int descriptor) const noexcept final;
  address peer_address(int descriptor) const noexcept final;
  std::size_t unacknowledged(int descriptor) const noexcept final;
  void keep_send_queue_short(int descriptor) noexcept final;

  std::error_code connect_datagrams(int descriptor, const address& remote) final;
  result<std::size_t> receive_datagrams(int descriptor, std::span<datagram_slot> slots) final;
  result<std::size_t> send_datagrams(int descriptor, std::span<datagram_slot> slots) final;

 private:
  std::chrono::nanoseconds started_ = clock();
};

/// `timespec`, or io_uring's twin of it.
template <class Timespec = timespec>
Timespec to_timespec(std::chrono::nanoseconds time) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return {.tv_sec = seconds.count(), .tv_nsec = (time - seconds).count()};
}

/// Both throw `std::system_error` when the kernel refuses.
std::unique_ptr<driver> start_uring_driver(const uring_options& options);
std::unique_ptr<driver> start_epoll_driver(std::chrono::nanoseconds batch_wait);

}  // namespace cotick::detail
