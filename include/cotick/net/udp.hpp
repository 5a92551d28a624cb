#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include <cotick/base/address.hpp>
#include <cotick/net/options.hpp>
#include <cotick/task/task.hpp>

namespace cotick {

/// The most that one UDP datagram carries over IPv4.
inline constexpr std::size_t largest_datagram = 65507;

struct udp_options {
  /// A longer datagram arrives cut to this size, and marked.
  std::size_t receive_limit = 65527;
  /// How many bytes may wait for room in the kernel.
  std::size_t outbox = std::size_t{1} << 20;
  port_sharing sharing = port_sharing::off;
  socket_options socket = {};
};

struct datagram {
  using bound_to_loop = void;

  std::string_view bytes;  ///< Valid as long as the result that it came in. It may be empty.
  address sender;
  bool truncated = false;
};

template <>
inline constexpr bool detail::views_received_bytes<datagram> = true;

/// A UDP socket. Datagrams cross to and from the kernel in batches. One task at a time may receive.
class udp_socket {
 public:
  using bound_to_loop = void;

  static result<udp_socket> bind(const address& local, const udp_options& options = {});

  /// Binds to any free port, and exchanges datagrams with `remote` alone.
  static result<udp_socket> connect(const address& remote, const udp_options& options = {});

  udp_socket(udp_socket&& other) noexcept;
  udp_socket& operator=(udp_socket&& other) noexcept;
  ~udp_socket();

  /// Waits for a datagram. A connected socket also gives errors that the network reports, such as
  /// `std::errc::connection_refused`, and can be used again after them.
  task<result<datagram>> receive_from();

  /// Queue a datagram, to go out at the end of the turn. They give `errc::message_too_long` or `errc::queue_full`.
  result<> send_to(std::string_view bytes, const address& remote);
  result<> send(std::string_view bytes);

  /// Why the kernel last refused a queued datagram, which was then dropped.
  std::error_code last_send_error() const noexcept;

  /// Sends what the kernel has room for. Pending and later calls give `errc::closed`.
  void close();

  address local_address() const noexcept;

 private:
  class state;

  explicit udp_socket(std::unique_ptr<state> opened) noexcept;
  state& checked_state() const noexcept;

  std::unique_ptr<state> state_;
};

}  // namespace cotick
