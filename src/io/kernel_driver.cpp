#include "io/kernel_driver.hpp"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "base/socket_address.hpp"
#include "io/datagram_batch.hpp"

namespace cotick::detail {
namespace {

std::chrono::nanoseconds read_clock(clockid_t which) noexcept {
  timespec time;
  clock_gettime(which, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::error_code check(int returned) noexcept { return returned < 0 ? system_code(errno) : std::error_code{}; }

void set_option(int descriptor, int level, int name, const auto& value) noexcept {
  setsockopt(descriptor, level, name, &value, sizeof value);
}

void set_stream_options(int descriptor, const socket_options& options) noexcept {
  if (options.no_delay) set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);

  // Left alone, the kernel would hold 4 MiB for a peer that does not read. Bytes in flight do not count against this.
  constexpr int most_unsent_bytes = 128 << 10;
  if (options.send_buffer <= 0) set_option(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, most_unsent_bytes);

  if (options.keepalive.count() <= 0) return;
  constexpr int most_probes = 6;
  const auto silence = static_cast<int>(std::min<std::int64_t>(options.keepalive.count(), INT16_MAX));
  const int probes = std::min(silence, most_probes);
  set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, silence);
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPCNT, probes);
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, silence / probes);
}

/// A process that was killed with io_uring requests pending keeps its ports for some milliseconds more, while the
/// kernel tears its ring down. So a loop that has only just started waits for them.
std::error_code bind_patiently(int descriptor, const address& local, std::chrono::nanoseconds until) {
  constexpr std::chrono::milliseconds pause{5};
  socket_address name(local);
  for (;; std::this_thread::sleep_for(pause)) {
    const std::error_code error = check(::bind(descriptor, name.data(), name.size));
    if (error != std::errc::address_in_use || read_clock(CLOCK_MONOTONIC) >= until) return error;
  }
}

result<std::size_t> datagrams_handled(int returned) noexcept {
  if (returned >= 0) return static_cast<std::size_t>(returned);
  if (errno == EAGAIN) return std::size_t{0};
  return system_code(errno);
}

}  // namespace

std::chrono::nanoseconds kernel_driver::clock() const noexcept { return read_clock(CLOCK_MONOTONIC); }
std::chrono::nanoseconds kernel_driver::coarse_clock() const noexcept { return read_clock(CLOCK_MONOTONIC_COARSE); }
std::chrono::nanoseconds kernel_driver::cpu_time() const noexcept { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

void kernel_driver::nap_until(std::chrono::nanoseconds time) {
  const timespec until = to_timespec(time);
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
}

result<int> kernel_driver::open(socket_kind kind, bool ipv6, const socket_options& options) {
  const int type = kind == socket_kind::stream ? SOCK_STREAM : SOCK_DGRAM;
  const int descriptor = socket(ipv6 ? AF_INET6 : AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return system_code(errno);

  // Accepted sockets inherit these from their listener.
  if (kind == socket_kind::stream) set_stream_options(descriptor, options);
  if (ipv6) set_option(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, options.ipv6_only ? 1 : 0);
  if (options.send_buffer > 0) set_option(descriptor, SOL_SOCKET, SO_SNDBUF, options.send_buffer);
  if (options.receive_buffer > 0) set_option(descriptor, SOL_SOCKET, SO_RCVBUF, options.receive_buffer);
  return descriptor;
}

std::error_code kernel_driver::bind(int descriptor, socket_kind kind, const address& local, port_claim claim) {
  // For TCP this only permits a restart while old connections linger. For UDP it would let a second server in.
  if (kind == socket_kind::stream) set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
  if (claim == port_claim::shared) set_option(descriptor, SOL_SOCKET, SO_REUSEPORT, 1);
  if (kind == socket_kind::datagram && local.is_wildcard()) {
    set_option(descriptor, IPPROTO_IP, IP_PKTINFO, 1);
    if (local.is_ipv6()) set_option(descriptor, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
  }
  constexpr std::chrono::milliseconds patience{300};
  if (const std::error_code error = bind_patiently(descriptor, local, started_ + patience)) return error;
  if (claim == port_claim::first_of_shared) set_option(descriptor, SOL_SOCKET, SO_REUSEPORT, 1);
  return {};
}

std::error_code kernel_driver::listen(int descriptor, int backlog) { return check(::listen(descriptor, backlog)); }

void kernel_driver::stop_listening(int descriptor) noexcept { shutdown(descriptor, SHUT_RD); }

void kernel_driver::shutdown_output(int descriptor) noexcept { shutdown(descriptor, SHUT_WR); }

void kernel_driver::close(int descriptor) noexcept { ::close(descriptor); }

void kernel_driver::reset(int descriptor) noexcept {
  set_option(descriptor, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
  ::close(descriptor);
}

address kernel_driver::local_address(int descriptor) const noexcept {
  socket_address answer;
  return getsockname(descriptor, answer.data(), &answer.size) == 0 ? answer.to_address() : address{};
}

address kernel_driver::peer_address(int descriptor) const noexcept {
  socket_address answer;
  if (getpeername(descriptor, answer.data(), &answer.size) == 0) return answer.to_address();
  // The peer has reset already. This option still answers then, but only if it is given the exact size.
  getsockname(descriptor, answer.data(), &answer.size);
  return getsockopt(descriptor, SOL_SOCKET, SO_PEERNAME, answer.data(), &answer.size) == 0 ? answer.to_address()
                                                                                           : address{};
}

std::size_t kernel_driver::unacknowledged(int descriptor) const noexcept {
  int bytes = 0;
  ioctl(descriptor, SIOCOUTQ, &bytes);
  return static_cast<std::size_t>(bytes);
}

void kernel_driver::keep_send_queue_short(int descriptor) noexcept {
  constexpr int most_unsent_bytes = 4096;
  set_option(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, most_unsent_bytes);
}

std::error_code kernel_driver::connect_datagrams(int descriptor, const address& remote) {
  socket_address name(remote);
  return check(::connect(descriptor, name.data(), name.size));
}

result<std::size_t> kernel_driver::receive_datagrams(int descriptor, std::span<datagram_slot> slots) {
  datagram_batch batch(slots, direction::input);
  const auto count = datagrams_handled(recvmmsg(descriptor, batch.headers(), batch.size(), MSG_TRUNC, nullptr));
  batch.note_received(slots.first(count.value_or(0U)));
  return count;
}

result<std::size_t> kernel_driver::send_datagrams(int descriptor, std::span<datagram_slot> slots) {
  datagram_batch batch(slots, direction::output);
  return datagrams_handled(sendmmsg(descriptor, batch.headers(), batch.size(), MSG_NOSIGNAL));
}

}  // namespace cotick::detail
