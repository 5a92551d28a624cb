#pragma once

#include <array>
#include <span>

#include <cotick/io/driver.hpp>

#include "base/socket_address.hpp"

namespace cotick::detail {

/// The headers of one `recvmmsg` or `sendmmsg` call.
class datagram_batch : immovable {
 public:
  datagram_batch(std::span<datagram_slot> slots, direction way) noexcept;

  mmsghdr* headers() noexcept { return headers_.data(); }
  unsigned size() const noexcept { return size_; }

  /// Fills in what the kernel said about those slots that it filled.
  void note_received(std::span<datagram_slot> slots) noexcept;

 private:
  static constexpr std::size_t largest = 64;

  /// An IPv4 datagram on an IPv6 socket comes with both.
  struct alignas(cmsghdr) control_space {
    std::array<char, CMSG_SPACE(sizeof(in_pktinfo)) + CMSG_SPACE(sizeof(in6_pktinfo))> bytes;
  };

  unsigned size_;
  std::array<mmsghdr, largest> headers_;
  std::array<iovec, largest> parts_;
  std::array<socket_address, largest> peers_;
  std::array<control_space, largest> controls_;
};

}  // namespace cotick::detail
