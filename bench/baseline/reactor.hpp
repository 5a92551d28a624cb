#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <span>
#include <system_error>

#include "common/measure.hpp"

namespace bench::baseline {

inline int checked(int returned) {
  if (returned < 0) throw std::system_error(errno, std::system_category());
  return returned;
}

/// Binds to a free port of loopback with cotick's socket options, and announces it.
inline int open_server_socket(int type) {
  const int descriptor = checked(socket(AF_INET, type, 0));
  const int yes = 1;
  sockaddr_in local{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
  socklen_t size = sizeof local;
  checked(bind(descriptor, reinterpret_cast<sockaddr*>(&local), size));
  if (type != SOCK_DGRAM) {
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    checked(listen(descriptor, SOMAXCONN));
  }
  getsockname(descriptor, reinterpret_cast<sockaddr*>(&local), &size);
  announce_port(ntohs(local.sin_port));
  return descriptor;
}

/// Edge-triggered epoll, with a periodic timerfd for 10 ms ticks.
class reactor {
 public:
  static constexpr std::chrono::milliseconds tick{10};

  void watch(int descriptor, std::uint32_t events = EPOLLIN, int operation = EPOLL_CTL_ADD) const {
    epoll_event interest{.events = events | EPOLLET, .data = {.fd = descriptor}};
    checked(epoll_ctl(epoll_, operation, descriptor, &interest));
  }

  void start_ticks() {
    origin_ = monotonic_now();
    const itimerspec period{.it_interval = to_timespec(tick), .it_value = to_timespec(origin_ + tick)};
    timer_ = checked(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK));
    timerfd_settime(timer_, TFD_TIMER_ABSTIME, &period, nullptr);
    watch(timer_);
  }

  /// Calls `handle(descriptor, events)` for what is ready, and returns whether the batch was full.
  bool poll(int timeout_ms, auto handle) {
    const int count = epoll_wait(epoll_, events_.data(), static_cast<int>(events_.size()), timeout_ms);
    for (const epoll_event& event : std::span(events_).first(static_cast<std::size_t>(std::max(count, 0)))) {
      std::uint64_t expiries = 0;
      event.data.fd == timer_ ? void(read(timer_, &expiries, sizeof expiries) < 0)
                              : handle(event.data.fd, event.events);
    }
    return count == std::ssize(events_);
  }

  std::int64_t now() const noexcept { return (monotonic_now() - origin_) / tick; }
  std::chrono::nanoseconds start_of(std::int64_t number) const noexcept { return origin_ + number * tick; }

  static void sleep_until(std::chrono::nanoseconds time) noexcept {
    const timespec until = to_timespec(time);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
  }

 private:
  static timespec to_timespec(std::chrono::nanoseconds time) noexcept {
    return {.tv_sec = time.count() / std::nano::den, .tv_nsec = time.count() % std::nano::den};
  }

  int epoll_ = checked(epoll_create1(0));
  int timer_ = -1;
  std::chrono::nanoseconds origin_{};
  std::array<epoll_event, 1024> events_{};
};

}  // namespace bench::baseline
