#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include <cotick/base/result.hpp>

namespace cotick {

namespace detail {
class socket_address;
}

/// An IPv4 or IPv6 address and a port. The default is 0.0.0.0:0: every IPv4 interface, any free port.
class address {
 public:
  address() = default;

  /// Reads a numeric host such as `127.0.0.1`, `::1` or `fe80::1%eth0`. For names, see `resolve`.
  static result<address> parse(std::string_view host, std::uint16_t port);

  /// Reads what `to_string` writes: `127.0.0.1:7000` or `[::1]:7000`.
  static result<address> parse(std::string_view host_and_port);

  /// 127.0.0.1. Port 0 lets `listen` pick a free one.
  static address loopback(std::uint16_t port = 0) noexcept;

  bool is_ipv6() const noexcept { return ipv6_; }
  /// True for 0.0.0.0 and ::, which stand for every interface.
  bool is_wildcard() const noexcept { return bytes_ == decltype(bytes_){}; }
  std::uint16_t port() const noexcept { return port_; }
  address with_port(std::uint16_t port) const noexcept;

  /// The part that stands for one household or machine: an IPv4 host, or the first 64 bits of an IPv6 one, whose owner
  /// can choose the rest. The port is 0.
  address subscriber() const noexcept;

  std::string host() const;
  std::string to_string() const;

  auto operator<=>(const address&) const = default;

 private:
  friend detail::socket_address;
  friend std::hash<address>;

  std::array<std::uint8_t, 16> bytes_{};
  std::uint32_t scope_ = 0;
  std::uint16_t port_ = 0;
  bool ipv6_ = false;
};

}  // namespace cotick

template <>
struct std::hash<cotick::address> {
  std::size_t operator()(const cotick::address& where) const noexcept;
};
