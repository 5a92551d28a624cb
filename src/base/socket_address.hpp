#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cotick/base/address.hpp>

namespace cotick::detail {

/// An `address` in the kernel's form.
class socket_address {
 public:
  /// Empty, for a system call to fill.
  socket_address() = default;
  explicit socket_address(const address& where) noexcept;
  socket_address(const sockaddr* source, socklen_t length) noexcept;
  explicit socket_address(const in_addr& host, std::uint16_t port = 0) noexcept;
  explicit socket_address(const in6_addr& host, std::uint16_t port = 0) noexcept;

  address to_address() const noexcept;

  sockaddr* data() noexcept { return reinterpret_cast<sockaddr*>(&storage_); }
  socklen_t size = sizeof(sockaddr_in6);

 private:
  sockaddr_in6 storage_{};  // The larger of the two kinds.
};

}  // namespace cotick::detail
